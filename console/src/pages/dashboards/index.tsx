import { PageHeader } from "@/components/layout";

export default function Dashboards() {
  return <PageHeader title="Dashboards" />;
}
