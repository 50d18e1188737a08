import { PageHeader } from "@/components/layout";

export default function Access() {
  return <PageHeader title="Access" />;
}
