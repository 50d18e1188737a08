import { Button, FileInput, Text, Textarea, TextInput } from "@mantine/core";
import { List, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, body, http, multipart, type Schemas, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { NameReport } from "@/selection/NameReport";

/** A longer list is replaced from a file, not edited as text. */
const MOST_EDITED = 5000;

interface Opened {
  name: string;
  description: string;
  version: number;
  names: string[];
  report?: Schemas["ListReport"];
  used_by?: string[];
}

const NEW_LIST: Opened = { name: "", description: "", version: 0, names: [] };

function ListDialog({ list, onClose }: { list: Opened; onClose: () => void }) {
  const [form, setForm] = useState(list);
  const read = useAction((file: File) => body(http.POST("/imports/names", multipart({ file }))), {
    onSuccess: (found) => setForm({ ...form, ...found }),
  });
  const names = [...new Set(form.names.map((name) => name.trim()).filter(Boolean))];
  const save = () =>
    http.PUT("/lists/{name}", {
      params: { path: { name: form.name.trim() } },
      body: { names, description: form.description, version: list.version },
    });
  return (
    <FormDialog
      title={list.name || "New list"}
      submit={`Save ${counted(names.length, "name")}`}
      disabled={!useMay("operator") || !form.name.trim()}
      onSubmit={save}
      onClose={onClose}
    >
      {!list.name && (
        <TextInput
          label="Name"
          data-autofocus
          value={form.name}
          onChange={(event) => setForm({ ...form, name: event.target.value })}
        />
      )}
      <TextInput
        label="Description"
        placeholder="Optional"
        value={form.description}
        onChange={(event) => setForm({ ...form, description: event.target.value })}
      />
      {form.names.length <= MOST_EDITED && (
        <Textarea
          label="Device names, one a line"
          rows={8}
          spellCheck={false}
          value={form.names.join("\n")}
          onChange={(event) => setForm({ ...form, names: event.target.value.split("\n"), report: undefined })}
        />
      )}
      <FileInput
        label="Replace them with those in a file"
        placeholder="Text, CSV or Excel"
        onChange={(file) => file && read.mutate(file)}
      />
      {form.report && <NameReport report={form.report} />}
      {!!list.used_by?.length && (
        <Text size="sm">A change takes effect at once in {list.used_by.join(", ")}.</Text>
      )}
    </FormDialog>
  );
}

async function openList(name: string): Promise<Opened> {
  const details = await body(http.GET("/lists/{name}", { params: { path: { name } } }));
  const { items } = await body(
    http.GET("/lists/{name}/names", {
      params: { path: { name }, query: { limit: Number.MAX_SAFE_INTEGER } },
    }),
  );
  return { ...details, names: items };
}

export function Lists() {
  const lists = api.useQuery("get", "/lists", { params: { query: { limit: 10_000 } } });
  const mayEdit = useMay("operator");
  const [opened, setOpened] = useState<Opened | null>(null);
  const [doomed, setDoomed] = useState<Schemas["DeviceList"] | null>(null);
  const open = useAction(openList, { onSuccess: setOpened });
  const rows = lists.data?.items.filter((list) => !list.owner) ?? [];
  return (
    <Card
      flush
      title={counted(rows.length, "list")}
      actions={
        mayEdit && (
          <Button size="xs" variant="default" leftSection={<Plus />} onClick={() => setOpened(NEW_LIST)}>
            New list
          </Button>
        )
      }
    >
      <Loaded query={lists}>
        {() =>
          rows.length ? (
            <DataTable
              label="Lists"
              rows={rows}
              rowKey={(row) => row.name}
              columns={[
                {
                  title: "List",
                  cell: (row) => (
                    <Text inherit fw={500}>
                      {row.name}
                    </Text>
                  ),
                },
                { title: "Description", wide: true, cell: (row) => row.description },
                { title: "Changed", wide: true, cell: (row) => <Ago time={row.updated_at} /> },
                { title: "Names", right: true, cell: (row) => formatNumber(row.count) },
                actionsColumn((row: Schemas["DeviceList"]) => (
                  <>
                    <IconButton
                      icon={Pencil}
                      label={`Open ${row.name}`}
                      onClick={() => open.mutate(row.name)}
                    />
                    {mayEdit && (
                      <IconButton icon={Trash2} label={`Delete ${row.name}`} onClick={() => setDoomed(row)} />
                    )}
                  </>
                )),
              ]}
            />
          ) : (
            <Empty icon={List} title="No lists yet">
              Make one of the devices that must never be updated. A list may name devices that are not
              registered yet.
            </Empty>
          )
        }
      </Loaded>
      {opened && <ListDialog list={opened} onClose={() => setOpened(null)} />}
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.name}?`}
          submit="Delete list"
          danger
          onSubmit={() => http.DELETE("/lists/{name}", { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          It holds {counted(doomed.count, "name")}. No device is deleted.
        </FormDialog>
      )}
    </Card>
  );
}
