import { Button, Code, Group, TextInput } from "@mantine/core";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api, body, http, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { usePages } from "@/components/Pager";
import { Loaded } from "@/components/states";
import { TokenDialog } from "@/components/TokenDialog";
import { counted, humanize } from "@/format/words";
import { RoleField } from "./RoleField";

type Key = Schemas["Key"];

const ROLES = ["viewer", "operator", "admin", "ingest", "provision"] as const;
const PAGE_SIZE = 100;

function KeyDialog({ onClose }: { onClose: () => void }) {
  const [form, setForm] = useState({
    name: "",
    role: "viewer" as (typeof ROLES)[number],
    uses: 1,
    expires_in: "",
  });
  const [token, setToken] = useState<string>();
  const provisions = form.role === "provision";
  const submit = async () =>
    setToken(
      (
        await body(
          http.POST("/keys", {
            body: {
              ...form,
              name: form.name.trim(),
              uses: provisions ? form.uses : undefined,
              expires_in: form.expires_in.trim() || null,
            },
          }),
        )
      ).token,
    );
  if (token) return <TokenDialog title={`The key ${form.name}`} token={token} onClose={onClose} />;
  return (
    <FormDialog
      title="New key"
      submit="Create"
      staysOpen
      disabled={!form.name.trim()}
      onSubmit={submit}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        placeholder="What will use it"
        data-autofocus
        value={form.name}
        onChange={(event) => setForm({ ...form, name: event.target.value })}
      />
      <RoleField roles={ROLES} value={form.role} onChange={(role) => setForm({ ...form, role })} />
      <Group grow gap="xs">
        <TextInput
          label="Expires after"
          placeholder={provisions ? "1d" : "Never, or such as 90d"}
          value={form.expires_in}
          onChange={(event) => setForm({ ...form, expires_in: event.target.value })}
        />
        {provisions && (
          <TextInput
            type="number"
            label="Devices"
            min={1}
            defaultValue={form.uses}
            onChange={(event) => setForm({ ...form, uses: Number(event.target.value) })}
          />
        )}
      </Group>
    </FormDialog>
  );
}

export function Keys() {
  const { cursor, pager } = usePages<string>();
  const keys = api.useQuery("get", "/keys", { params: { query: { after: cursor, limit: PAGE_SIZE } } });
  const [adding, setAdding] = useState(false);
  const [doomed, setDoomed] = useState<Key | null>(null);
  return (
    <Card
      flush
      title="Keys and tokens"
      actions={
        <Button size="xs" leftSection={<Plus />} onClick={() => setAdding(true)}>
          New key
        </Button>
      }
    >
      <Loaded query={keys}>
        {(rows) => (
          <>
            <DataTable
              label="Keys"
              rows={rows}
              rowKey={(row) => row.id}
              columns={[
                { title: "Name", cell: (row) => row.name },
                {
                  title: "Role",
                  cell: (row) =>
                    humanize(row.role) +
                    (row.uses_left === null ? "" : `, ${counted(row.uses_left, "device")} left`),
                },
                { title: "ID", wide: true, cell: (row) => <Code>{row.id}</Code> },
                { title: "Created", wide: true, cell: (row) => <Ago time={row.created_at} /> },
                {
                  title: "Expires",
                  cell: (row) => (row.expires_at ? <Ago time={row.expires_at} /> : "Never"),
                },
                actionsColumn((row: Key) => (
                  <Button size="compact-xs" variant="default" onClick={() => setDoomed(row)}>
                    Revoke
                  </Button>
                )),
              ]}
            />
            {pager(rows[PAGE_SIZE - 1]?.id ?? null)}
          </>
        )}
      </Loaded>
      {adding && <KeyDialog onClose={() => setAdding(false)} />}
      {doomed && (
        <FormDialog
          title={`Revoke ${doomed.name}?`}
          submit="Revoke 1 key"
          danger
          onSubmit={() => http.DELETE("/keys/{key}", { params: { path: { key: doomed.id } } })}
          onClose={() => setDoomed(null)}
        >
          Whatever uses it stops working at once.
        </FormDialog>
      )}
    </Card>
  );
}
