import { Alert, Button, Group } from "@mantine/core";
import { Users } from "lucide-react";
import { useDraft } from "@/components/useDraft";

/**
 * An unsaved edit of `stored`, which is at `version`. Only the changed fields are kept, so that what
 * someone else saves meanwhile shows in the others.
 */
export function useEdit<Form extends object, Version>(name: string, stored: Form, version: Version) {
  const [draft, setDraft, discard] = useDraft<{ changes: Partial<Form>; version: Version }>(name);
  const from = draft?.version ?? version;
  return {
    form: { ...stored, ...draft?.changes },
    change: (part: Partial<Form>) => setDraft({ changes: { ...draft?.changes, ...part }, version: from }),
    /** The version that saving may replace. */
    version: from,
    isChanged: !!draft,
    isOvertaken: from !== version,
    keep: () => setDraft({ changes: draft?.changes ?? {}, version }),
    discard,
  };
}

export function Overtaken({ edit }: { edit: { isOvertaken: boolean; keep(): void; discard(): void } }) {
  if (!edit.isOvertaken) return null;
  return (
    <Alert color="yellow" icon={<Users />} title="Someone else saved this while you were editing" py="sm">
      The form now shows their version, with your changes on top.
      <Group gap="xs" mt="xs">
        <Button size="xs" variant="default" onClick={edit.keep}>
          Keep my changes
        </Button>
        <Button size="xs" variant="default" onClick={edit.discard}>
          Discard my changes
        </Button>
      </Group>
    </Alert>
  );
}
