import { Button, Menu, Text, Textarea, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, http, type Schemas, saveFile } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { RowMenu } from "@/components/menus";
import { Loaded } from "@/components/states";
import { counted } from "@/format/words";

type Key = Schemas["SigningKey"];

function Trust({ onClose }: { onClose: () => void }) {
  const [key, setKey] = useState({ name: "", public_key: "" });
  const isPrivate = key.public_key.includes("PRIVATE KEY");
  return (
    <FormDialog
      title="Trust a signing key"
      submit="Trust"
      size="lg"
      disabled={!key.name || !key.public_key || isPrivate}
      onSubmit={() => http.POST("/signing-keys", { body: key })}
      onClose={onClose}
    >
      <Text size="sm">The server then accepts uploads that you have signed with its private half.</Text>
      <TextInput
        label="Name"
        data-autofocus
        value={key.name}
        onChange={(event) => setKey({ ...key, name: event.target.value })}
      />
      <Textarea
        label="Public key"
        description="ECDSA P-256, as PEM."
        placeholder="-----BEGIN PUBLIC KEY-----"
        rows={5}
        spellCheck={false}
        error={isPrivate && "This is the private half, which must stay with you. Paste the public one."}
        value={key.public_key}
        onChange={(event) => setKey({ ...key, public_key: event.target.value })}
      />
    </FormDialog>
  );
}

export function SigningKeys() {
  const keys = api.useQuery("get", "/signing-keys");
  const artifacts = api.useQuery("get", "/artifacts").data ?? [];
  const isAdmin = useMay("admin");
  const [trusting, setTrusting] = useState(false);
  const [doomed, setDoomed] = useState<Key | null>(null);
  const signed = (key: Key) => counted(artifacts.filter((each) => each.key_id === key.id).length, "artifact");
  const columns: Column<Key>[] = [
    { title: "Name", cell: (key) => key.name },
    { title: "Private half", cell: (key) => (key.offline ? "With you" : "On the server") },
    { title: "Has signed", cell: signed },
    { title: "Added", wide: true, right: true, cell: (key) => <Ago time={key.created_at} /> },
    actionsColumn((key) => (
      <RowMenu name={key.name}>
        <Menu.Item onClick={() => saveFile(`${key.name}.pem`, new Blob([key.public_key]))}>
          Download the public key
        </Menu.Item>
        {isAdmin && key.offline && (
          <Menu.Item color="red" onClick={() => setDoomed(key)}>
            Stop trusting
          </Menu.Item>
        )}
      </RowMenu>
    )),
  ];
  return (
    <Card
      flush
      title="Signing keys"
      actions={
        isAdmin && (
          <Button size="xs" variant="default" onClick={() => setTrusting(true)}>
            Trust a key
          </Button>
        )
      }
    >
      <Loaded query={keys}>
        {(rows) => <DataTable label="Signing keys" rows={rows} rowKey={(key) => key.id} columns={columns} />}
      </Loaded>
      {trusting && <Trust onClose={() => setTrusting(false)} />}
      {doomed && (
        <FormDialog
          title={`Stop trusting ${doomed.name}?`}
          submit="Stop trusting 1 key"
          danger
          onSubmit={() => http.DELETE("/signing-keys/{name}", { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          It has signed {signed(doomed)}. New uploads that it signs will be refused.
        </FormDialog>
      )}
    </Card>
  );
}
