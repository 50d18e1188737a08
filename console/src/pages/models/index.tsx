import { PageHeader } from "@/components/layout";

export default function Models() {
  return <PageHeader title="Models" />;
}
