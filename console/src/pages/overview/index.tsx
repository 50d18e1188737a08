import { PageHeader } from "@/components/layout";

export default function Overview() {
  return <PageHeader title="Overview" />;
}
