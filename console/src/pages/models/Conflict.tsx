import { Alert, Button, Group, Modal } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { TriangleAlert } from "lucide-react";
import { api } from "@/api/client";
import { Ago } from "@/components/Ago";
import { Loaded } from "@/components/states";
import { ChangeList } from "./ChangeList";
import { type Work, workOf } from "./document";
import type { Editing } from "./useEditing";

/** What `after` changes in a stored version. */
export function ChangesSince({ name, version, after }: { name: string; version: number; after: Work }) {
  const before = api.useQuery(
    "get",
    "/models/{name}/versions/{version}",
    { params: { path: { name, version } } },
    { refetchInterval: false },
  );
  return <Loaded query={before}>{(found) => <ChangeList before={workOf(found)} after={after} />}</Loaded>;
}

export function Conflict({ editing }: { editing: Editing }) {
  const { stored, version } = editing;
  const [opened, dialog] = useDisclosure();
  return (
    <Alert color="yellow" icon={<TriangleAlert />} mb="sm" p="xs" flex="none">
      <Group justify="space-between" gap="xs">
        <span>
          {stored.saved_by} saved version {stored.version} <Ago time={stored.saved_at} />. Your changes began
          from version {version}, and lack theirs.
        </span>
        <Group gap="xs">
          <Button size="compact-sm" variant="default" onClick={dialog.open}>
            See their changes
          </Button>
          <Button size="compact-sm" variant="default" onClick={editing.discard}>
            Drop mine
          </Button>
          <Button size="compact-sm" variant="default" onClick={editing.overrule}>
            Keep mine instead
          </Button>
        </Group>
      </Group>
      <Modal opened={opened} onClose={dialog.close} size="lg" title={`Changes since version ${version}`}>
        <ChangesSince name={stored.name} version={version} after={workOf(stored)} />
      </Modal>
    </Alert>
  );
}
