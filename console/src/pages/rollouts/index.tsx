import { PageHeader } from "@/components/layout";

export default function Rollouts() {
  return <PageHeader title="Rollouts" />;
}
