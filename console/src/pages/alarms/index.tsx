import { PageHeader } from "@/components/layout";

export default function Alarms() {
  return <PageHeader title="Alarms" />;
}
