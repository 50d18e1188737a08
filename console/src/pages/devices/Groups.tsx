import { Badge, Box, Button, Group, Select, Text } from "@mantine/core";
import { ChevronDown, ChevronRight, FolderTree, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { href } from "@/components/address";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { JsonField, parseObject, pretty } from "@/components/JsonField";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { asPairs, counted } from "@/format/words";
import { fieldIs } from "@/selection/fields";
import { QueryInput } from "@/selection/QueryInput";
import { NameAndDescription } from "./NameAndDescription";

type Row = Schemas["GroupRow"];

/** With more groups than this, the tree starts folded. */
const MOST_UNFOLDED = 100;

function GroupDialog({ group, all, onClose }: { group?: Row; all: Row[]; onClose: () => void }) {
  const [form, setForm] = useState({
    name: "",
    parent: group?.parent ?? null,
    query: group?.query ?? "",
    description: group?.description ?? "",
    attributes: asPairs(group?.attributes ?? {}) && pretty(group?.attributes),
  });
  const attributes = parseObject(form.attributes);
  const fields = {
    description: form.description,
    attributes: attributes ?? {},
    ...(form.query.trim() ? { query: form.query } : { parent: form.parent }),
  };
  const submit = () =>
    group
      ? http.PATCH("/groups/{name}", {
          params: { path: { name: group.name } },
          body: { ...fields, merge: false, version: group.version },
        })
      : http.POST("/groups", { body: { ...fields, name: form.name.trim() } });
  return (
    <FormDialog
      title={group ? `Edit ${group.name}` : "New group"}
      submit={group ? "Save" : "Create"}
      disabled={!attributes || (group ? !!group.query && !form.query.trim() : !form.name.trim())}
      onSubmit={submit}
      onClose={onClose}
    >
      <NameAndDescription isNew={!group} form={form} onChange={setForm} />
      {(!group || group.query) && (
        <QueryInput
          label="Query"
          description="With a query, the group holds whichever devices match. Without one, you add them from the device search."
          value={form.query}
          onChange={(query) => setForm({ ...form, query })}
        />
      )}
      {!form.query.trim() && (
        <Select
          label="Inside"
          placeholder="No other group"
          searchable
          clearable
          limit={50}
          data={all.filter((each) => !each.query && each.name !== group?.name).map((each) => each.name)}
          value={form.parent}
          onChange={(parent) => setForm({ ...form, parent })}
        />
      )}
      <JsonField
        label="Attributes"
        placeholder="Optional"
        minRows={1}
        value={form.attributes}
        onChange={(text) => setForm({ ...form, attributes: text })}
      />
    </FormDialog>
  );
}

export function Groups() {
  const groups = api.useQuery("get", "/groups", { params: { query: { limit: 10_000 } } });
  const mayEdit = useMay("operator");
  const [toggled, setToggled] = useState<Record<string, boolean>>({});
  const [editing, setEditing] = useState<{ group?: Row } | null>(null);
  const [doomed, setDoomed] = useState<Row | null>(null);
  const all = groups.data?.items ?? [];
  const byName = new Map(all.map((group) => [group.name, group]));
  const isOpen = (group: Row) => toggled[group.name] ?? all.length <= MOST_UNFOLDED;
  const branch = (group: Row | undefined, depth: number): (Row & { depth: number })[] =>
    group
      ? [
          { ...group, depth },
          ...(isOpen(group) ? group.children.flatMap((child) => branch(byName.get(child), depth + 1)) : []),
        ]
      : [];

  const name = (row: Row & { depth: number }) => (
    <Group gap={4} pl={row.depth * 20} wrap="nowrap">
      {row.children.length ? (
        <IconButton
          size="sm"
          icon={isOpen(row) ? ChevronDown : ChevronRight}
          label={`Groups in ${row.name}`}
          aria-expanded={isOpen(row)}
          onClick={() => setToggled({ ...toggled, [row.name]: !isOpen(row) })}
        />
      ) : (
        <Box w={22} flex="none" />
      )}
      <TextLink to={href.devices(fieldIs("group", row.name))}>{row.name}</TextLink>
      {row.query && (
        <Badge color="violet" ml={4}>
          Query
        </Badge>
      )}
    </Group>
  );
  return (
    <Card
      flush
      title={all.length ? counted(all.length, "group") : "Groups"}
      actions={
        mayEdit && (
          <Button size="xs" variant="default" leftSection={<Plus />} onClick={() => setEditing({})}>
            New group
          </Button>
        )
      }
    >
      <Loaded query={groups}>
        {() =>
          all.length ? (
            <DataTable
              label="Groups"
              rows={all.filter((group) => !group.parent).flatMap((group) => branch(group, 0))}
              rowKey={(row) => row.name}
              columns={[
                { title: "Group", cell: name },
                {
                  title: "Description",
                  wide: true,
                  cell: (row) => (
                    <>
                      {row.description}
                      <Text size="xs" c="dimmed">
                        {[row.query, asPairs(row.attributes)].filter(Boolean).join(" · ")}
                      </Text>
                    </>
                  ),
                },
                { title: "Devices", right: true, cell: (row) => formatNumber(row.count) },
                actionsColumn(
                  (row: Row) =>
                    mayEdit && (
                      <>
                        <IconButton
                          icon={Pencil}
                          label={`Edit ${row.name}`}
                          onClick={() => setEditing({ group: row })}
                        />
                        <IconButton
                          icon={Trash2}
                          label={`Delete ${row.name}`}
                          onClick={() => setDoomed(row)}
                        />
                      </>
                    ),
                ),
              ]}
            />
          ) : (
            <Empty icon={FolderTree} title="No groups yet">
              Make one for a site or a customer, to use in dashboards, models and rollouts.
            </Empty>
          )
        }
      </Loaded>
      {editing && <GroupDialog group={editing.group} all={all} onClose={() => setEditing(null)} />}
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.name}?`}
          submit="Delete group"
          danger
          onSubmit={() => http.DELETE("/groups/{name}", { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          It holds {counted(doomed.count, "device")}. No device is deleted.
        </FormDialog>
      )}
    </Card>
  );
}
