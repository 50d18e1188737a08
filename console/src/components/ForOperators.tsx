import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { useMay } from "@/api/session";
import { Card, PageHeader } from "./layout";
import { Empty } from "./states";

/** In place of a page that only makes things, a viewer is told whom to ask. */
export function ForOperators({ title, children }: { title: string; children: ReactNode }) {
  if (useMay("operator")) return children;
  return (
    <>
      <PageHeader title={title} />
      <Card>
        <Empty icon={Lock} title="This is for operators">
          Your role is viewer. Ask an admin if you need more rights.
        </Empty>
      </Card>
    </>
  );
}
