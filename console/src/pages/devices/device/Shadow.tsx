import { Button, Code, Group, Select, SimpleGrid, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { api, hasCode, http, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { FormDialog } from "@/components/FormDialog";
import { JsonField, parseObject, pretty } from "@/components/JsonField";
import { Card } from "@/components/layout";
import { Loaded, Problem } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { ChangeShadows, oneDevice } from "../bulkDialogs";
import { mergePatch } from "../mergePatch";

const NO_SHADOW = { desired: {}, reported: {}, delta: {}, version: undefined };

const State = ({ value, empty }: { value: object; empty: string }) =>
  Object.keys(value).length ? (
    <Code block bg="var(--hover)" style={{ whiteSpace: "pre-wrap" }}>
      {pretty(value)}
    </Code>
  ) : (
    <Text size="sm" c="dimmed">
      {empty}
    </Text>
  );

export function Shadow({ device, shadows }: { device: string; shadows: string[] }) {
  const [chosen, setChosen] = useState("");
  // The chosen one may have been deleted, and with the last named shadow goes the list to choose from.
  const name = shadows.includes(chosen) ? chosen : "";
  const params = { path: { device }, query: { name } };
  const found = api.useQuery("get", "/devices/{device}/shadow", { params });
  const query = hasCode(found.error, "not_found") ? { ...found, data: NO_SHADOW, error: null } : found;
  const mayEdit = useMay("operator");
  const [draft, setDraft, discard] = useDraft<{ text: string; base: Record<string, unknown> }>(
    `shadow.${device}/${name}`,
  );
  const edited = draft && parseObject(draft.text);

  // The version also counts the device's own reports, so only a change of the desired state is a conflict.
  async function save(shadow: { desired: object; version?: number }) {
    if (pretty(shadow.desired) !== pretty(draft?.base))
      throw new Error(
        "The desired state has been changed meanwhile. Copy your text, and drop your changes to see it.",
      );
    await http.PATCH("/devices/{device}/shadow", {
      params,
      body: { state: { desired: mergePatch(draft?.base, edited) }, version: shadow.version },
    });
    await found.refetch();
  }
  const saving = useAction(save, { done: "Desired state saved.", inline: true, onSuccess: discard });
  const [deleting, setDeleting] = useState(false);
  const [merging, setMerging] = useState(false);
  const named = shadows.filter(Boolean);
  return (
    <Stack gap="sm">
      {named.length > 0 && (
        <Select
          w={240}
          aria-label="Shadow"
          placeholder="The classic shadow"
          clearable
          data={named}
          value={name || null}
          onChange={(picked) => setChosen(picked ?? "")}
        />
      )}
      <Loaded<typeof NO_SHADOW | NonNullable<typeof found.data>> query={query}>
        {(shadow) => (
          <SimpleGrid cols={{ base: 1, md: 3 }} spacing="sm">
            <Card title="Desired">
              <Stack gap="xs">
                <JsonField
                  aria-label="Desired state"
                  minRows={6}
                  readOnly={!mayEdit}
                  value={draft?.text ?? pretty(shadow.desired)}
                  onChange={(text) => setDraft({ text, base: draft?.base ?? shadow.desired })}
                />
                <Problem error={draft && saving.error} />
                {draft && (
                  <Group gap="xs">
                    <Button
                      size="xs"
                      disabled={!edited}
                      loading={saving.isPending}
                      onClick={() => saving.mutate(shadow)}
                    >
                      Save
                    </Button>
                    <Button size="xs" variant="default" onClick={discard}>
                      Drop changes
                    </Button>
                  </Group>
                )}
              </Stack>
            </Card>
            <Card title="Reported">
              <State value={shadow.reported} empty="The device has reported nothing." />
            </Card>
            <Card title="Not yet applied">
              <State value={shadow.delta} empty="Nothing is outstanding." />
            </Card>
          </SimpleGrid>
        )}
      </Loaded>
      {mayEdit && (
        <Group gap="xs">
          <Button size="xs" variant="default" onClick={() => setMerging(true)}>
            Write to any shadow
          </Button>
          {found.isSuccess && (
            <Button size="xs" variant="default" onClick={() => setDeleting(true)}>
              Delete the shadow
            </Button>
          )}
        </Group>
      )}
      {merging && <ChangeShadows target={oneDevice(device)} onClose={() => setMerging(false)} />}
      {deleting && (
        <FormDialog
          title="Delete this shadow?"
          submit="Delete 1 shadow"
          danger
          onSubmit={() => http.DELETE("/devices/{device}/shadow", { params })}
          onClose={() => setDeleting(false)}
        >
          Its desired and reported state are lost.
        </FormDialog>
      )}
    </Stack>
  );
}
