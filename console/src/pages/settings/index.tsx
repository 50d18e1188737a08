import { PageHeader } from "@/components/layout";

export default function Settings() {
  return <PageHeader title="Settings" />;
}
