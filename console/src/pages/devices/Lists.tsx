import { Button } from "@mantine/core";
import { Download, List, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, body, http, type Schemas, saveFile, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { ListDialog, NEW_LIST, type OpenedList } from "./ListDialog";

async function openList(name: string): Promise<OpenedList> {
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
  const [opened, setOpened, close] = useDraft<OpenedList>("list");
  const [doomed, setDoomed] = useState<Schemas["DeviceList"] | null>(null);
  const open = useAction(openList, { onSuccess: setOpened });
  const save = useAction(async (name: string) =>
    saveFile(`${name}.txt`, new Blob((await openList(name)).names.map((each) => `${each}\n`))),
  );
  const rows = lists.data?.items.filter((list) => !list.owner) ?? [];
  return (
    <Card
      flush
      title={rows.length ? counted(rows.length, "list") : "Lists"}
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
                    <TextLink to={`/devices?${new URLSearchParams({ list: row.name })}`}>{row.name}</TextLink>
                  ),
                },
                { title: "Description", wide: true, cell: (row) => row.description },
                { title: "Changed", wide: true, cell: (row) => <Ago time={row.updated_at} /> },
                { title: "Names", right: true, cell: (row) => formatNumber(row.count) },
                actionsColumn((row: Schemas["DeviceList"]) => (
                  <>
                    <IconButton
                      icon={Download}
                      label={`Download ${row.name}`}
                      onClick={() => save.mutate(row.name)}
                    />
                    {mayEdit && (
                      <IconButton
                        icon={Pencil}
                        label={`Edit ${row.name}`}
                        onClick={() => open.mutate(row.name)}
                      />
                    )}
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
      {mayEdit && opened && <ListDialog form={opened} onChange={setOpened} onClose={close} />}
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
