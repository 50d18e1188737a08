import { Button, PasswordInput, TextInput } from "@mantine/core";
import { Pencil, Plus, Trash2, UsersRound } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { humanize } from "@/format/words";
import { RoleField } from "./RoleField";

type User = Schemas["User"];

const ROLES = ["viewer", "operator", "admin"] as const;

function UserDialog({ user, onClose }: { user?: User; onClose: () => void }) {
  const [name, setName] = useState("");
  const was = ROLES.find((each) => each === user?.role);
  const [role, setRole] = useState(was ?? "viewer");
  const [typed, setTyped] = useState("");
  const password = typed || null;
  async function submit() {
    if (!user) return http.POST("/users", { body: { name: name.trim(), role, password } });
    return http.PATCH("/users/{name}", {
      params: { path: { name: user.name } },
      body: { role: role === was ? null : role, password, was },
    });
  }
  return (
    <FormDialog
      title={user ? `Change ${user.name}` : "Add a user"}
      submit={user ? "Save" : "Add"}
      disabled={!user && !name.trim()}
      onSubmit={submit}
      onClose={onClose}
    >
      {!user && (
        <TextInput
          label="Name"
          description="For single sign-on, the e-mail address."
          autoComplete="off"
          data-autofocus
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      )}
      <RoleField roles={ROLES} value={role} onChange={setRole} />
      <PasswordInput
        label="Password"
        description={`At least 12 characters. Leave it empty ${user ? "to keep it as it is" : "for single sign-on alone"}.`}
        autoComplete="new-password"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
    </FormDialog>
  );
}

export function Users() {
  const users = api.useQuery("get", "/users");
  const [editing, setEditing] = useState<{ user?: User } | null>(null);
  const [doomed, setDoomed] = useState<User | null>(null);
  return (
    <Card
      flush
      title="Users"
      actions={
        <Button size="xs" leftSection={<Plus />} onClick={() => setEditing({})}>
          Add user
        </Button>
      }
    >
      <Loaded query={users}>
        {(rows) =>
          rows.length ? (
            <DataTable
              label="Users"
              rows={rows}
              rowKey={(row) => row.name}
              columns={[
                { title: "Name", cell: (row) => row.name },
                { title: "Role", cell: (row) => humanize(row.role) },
                {
                  title: "Signs in with",
                  wide: true,
                  cell: (row) => (row.has_password ? "A password" : "Single sign-on"),
                },
                { title: "Added", wide: true, cell: (row) => <Ago time={row.created_at} /> },
                actionsColumn((row: User) => (
                  <>
                    <IconButton
                      icon={Pencil}
                      label={`Change ${row.name}`}
                      onClick={() => setEditing({ user: row })}
                    />
                    <IconButton icon={Trash2} label={`Delete ${row.name}`} onClick={() => setDoomed(row)} />
                  </>
                )),
              ]}
            />
          ) : (
            <Empty icon={UsersRound} title="No users yet">
              Add one for each person, yourself too, so that the audit log tells who did what.
            </Empty>
          )
        }
      </Loaded>
      {editing && <UserDialog user={editing.user} onClose={() => setEditing(null)} />}
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.name}?`}
          submit="Delete 1 user"
          danger
          onSubmit={() => http.DELETE("/users/{name}", { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          They are signed out at once.
        </FormDialog>
      )}
    </Card>
  );
}
