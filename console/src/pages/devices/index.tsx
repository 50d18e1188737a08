import { PageHeader } from "@/components/layout";

export default function Devices() {
  return <PageHeader title="Devices" />;
}
