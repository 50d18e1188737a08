import { Badge, Box, Button, Checkbox, Code, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Download } from "lucide-react";
import { useState } from "react";
import { body, http, saveFile, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { type Column, DataTable } from "@/components/DataTable";
import { FileDrop } from "@/components/FileDrop";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { Empty, Loading, Problem } from "@/components/states";
import { counted, humanize } from "@/format/words";
import { applyChanges, type Change, isNewRoute } from "./applyChanges";

const yaml = () => import("@/format/yaml");
const MOST_CHARACTERS = 20_000;
const COLORS = { Create: "green", Change: "blue", Delete: "red" };

const verbOf = ({ before, after }: Change) => (!before ? "Create" : !after ? "Delete" : "Change");

async function planFor(file: File, prune: boolean) {
  const [{ parseYaml, stringify }, text] = await Promise.all([yaml(), file.text()]);
  if (text.includes("\ufffd")) throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8.`);
  const wanted = parseYaml(text);
  if (!wanted || typeof wanted !== "object")
    throw new Error(`${file.name} is not a configuration: it needs sections such as groups and models.`);
  const changes = await body(
    http.POST("/configuration/plan", { params: { query: { prune } }, body: wanted }),
  );
  const shown = (side: object | null) => side && stringify(side).slice(0, MOST_CHARACTERS);
  return changes.map((change) => ({
    ...change,
    sides: { Now: shown(change.before), "In the file": shown(change.after) },
  }));
}

type Planned = Awaited<ReturnType<typeof planFor>>[number];

const COLUMNS: Column<Planned>[] = [
  {
    title: "Change",
    width: 90,
    cell: (change) => <Badge color={COLORS[verbOf(change)]}>{verbOf(change)}</Badge>,
  },
  {
    title: "What",
    cell: ({ section, name, sides }) => (
      <details>
        <summary style={{ cursor: "pointer", overflowWrap: "anywhere" }}>
          {humanize(section)} › <b>{name}</b>
        </summary>
        <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="xs" mt="xs">
          {Object.entries(sides).map(
            ([title, text]) =>
              text && (
                <Box key={title} miw={0}>
                  <Text size="xs" c="dimmed">
                    {title}
                  </Text>
                  <Code block tabIndex={0} mah={280} style={{ whiteSpace: "pre-wrap" }}>
                    {text}
                  </Code>
                </Box>
              ),
          )}
        </SimpleGrid>
      </details>
    ),
  },
];

function ApplyDialog({ changes, onClose }: { changes: Change[]; onClose: () => void }) {
  const [urls, setUrls] = useState(new Map<string, string>());
  const routes = changes.filter(isNewRoute).map((change) => change.name);
  const deletions = changes.filter((change) => !change.after).length;
  return (
    <FormDialog
      title="Apply this file?"
      submit={`Make ${counted(changes.length, "change")}`}
      done="The server matches the file."
      danger={deletions > 0}
      disabled={routes.some((name) => !urls.get(name))}
      onSubmit={() => applyChanges(changes, urls)}
      onClose={onClose}
    >
      <Text size="sm">
        The changes take effect at once{deletions > 0 && `, and include ${counted(deletions, "deletion")}`}.
      </Text>
      {routes.map((name) => (
        <TextInput
          key={name}
          label={`Address of the new route ${name}`}
          description="It is a secret, so the file does not hold it."
          autoComplete="off"
          onChange={(event) => setUrls(new Map(urls).set(name, event.target.value.trim()))}
        />
      ))}
    </FormDialog>
  );
}

export function Configuration() {
  const [upload, setUpload] = useState<{ file: File; id: number }>();
  const [prune, setPrune] = useState(false);
  const [confirming, setConfirming] = useState<Change[] | null>(null);
  const [mayApply, isAdmin] = [useMay("operator"), useMay("admin")];
  const save = useAction(async () => {
    const [{ stringify }, stored] = await Promise.all([yaml(), body(http.GET("/configuration"))]);
    saveFile("fleetward.yaml", new Blob([stringify(stored, { aliasDuplicateObjects: false })]));
  });
  const plan = useQuery({
    queryKey: ["configuration", upload?.id, prune],
    queryFn: () => planFor(upload?.file as File, prune),
    enabled: !!upload,
    refetchInterval: false,
    gcTime: 0,
  });
  const changes = plan.error ? undefined : plan.data;
  const needsAdmin = !isAdmin && changes?.some((change) => change.section === "routes");
  return (
    <Stack gap="sm" maw={900}>
      <Card
        title="Configuration"
        actions={
          <Button
            size="xs"
            variant="default"
            leftSection={<Download />}
            loading={save.isPending}
            onClick={() => save.mutate()}
          >
            Export as YAML
          </Button>
        }
      >
        <Stack gap="sm">
          <Text size="sm" c="dimmed">
            Groups, lists, mappings, models, dashboards and notification routes as one file without secrets,
            to keep under version control or to copy to another server.
          </Text>
          <FileDrop
            label="Configuration file"
            help="You see how it differs from the server before anything changes."
            file={upload?.file}
            onChange={(file) => setUpload({ file, id: Date.now() })}
          />
          <Checkbox
            label="Delete what the file's sections leave out"
            checked={prune}
            onChange={(event) => setPrune(event.target.checked)}
          />
          <Problem error={plan.error} />
        </Stack>
      </Card>
      {plan.isLoading && <Loading />}
      {changes && (
        <Card
          flush
          title={changes.length ? counted(changes.length, "change") : undefined}
          actions={
            needsAdmin ? (
              <Text size="sm" c="dimmed">
                Only an admin can change routes.
              </Text>
            ) : (
              mayApply && (
                <Button size="xs" onClick={() => setConfirming(changes)}>
                  Apply
                </Button>
              )
            )
          }
        >
          {changes.length ? (
            <DataTable
              label="Changes"
              rows={changes}
              rowKey={({ section, name }) => `${section}.${name}`}
              columns={COLUMNS}
            />
          ) : (
            <Empty icon={CircleCheck} color="green" title="Nothing differs">
              The server has all that is in this file.
            </Empty>
          )}
        </Card>
      )}
      {confirming && <ApplyDialog changes={confirming} onClose={() => setConfirming(null)} />}
    </Stack>
  );
}
