import { Autocomplete, type AutocompleteProps, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, body, http, type Schemas } from "@/api/client";
import { ConnectCommands } from "@/components/ConnectCommands";
import { FormDialog } from "@/components/FormDialog";
import { JsonField, parseObject, pretty } from "@/components/JsonField";
import { TokenDialog } from "@/components/TokenDialog";

import { mergePatch } from "./mergePatch";

export function TypeInput(props: AutocompleteProps) {
  const { data } = api.useQuery("get", "/device-types", {}, { refetchInterval: false });
  return <Autocomplete label="Type" data={data?.map((type) => type.name)} {...props} />;
}

export function DeviceToken({
  device,
  token,
  onClose,
}: {
  device: string;
  token: string;
  onClose: () => void;
}) {
  return (
    <TokenDialog title={`The token of ${device}`} token={token} onClose={onClose}>
      To send a reading with it:
      <ConnectCommands device={device} token={token} />
    </TokenDialog>
  );
}

/** Adds a device and shows its token, or edits `device`. */
export function DeviceDialog({
  device,
  onClose,
}: {
  device?: Schemas["DeviceDetails"];
  onClose: () => void;
}) {
  const [form, setForm] = useState({
    name: "",
    type: device?.type ?? "",
    attributes: device ? pretty(device.attributes) : "",
  });
  const [base] = useState(device);
  const [added, setAdded] = useState<{ token?: string | null }>({});
  const [name, attributes] = [form.name.trim(), parseObject(form.attributes)];
  const fields = { type: form.type || null, attributes: attributes ?? {} };

  async function submit() {
    if (device)
      await http.PATCH("/devices/{name}", {
        params: { path: { name: device.name } },
        body: {
          ...fields,
          attributes: mergePatch(base?.attributes, attributes) as typeof fields.attributes,
          version: base?.version,
        },
      });
    else setAdded(await body(http.POST("/devices", { body: { ...fields, name } })));
  }
  if (added.token) return <DeviceToken device={name} token={added.token} onClose={onClose} />;
  return (
    <FormDialog
      title={device ? `Edit ${device.name}` : "Add a device"}
      submit={device ? "Save" : "Add"}
      staysOpen={!device}
      disabled={!attributes || !(device || name)}
      onSubmit={submit}
      onClose={onClose}
    >
      {!device && (
        <TextInput
          label="Name"
          data-autofocus
          value={form.name}
          onChange={(event) => setForm({ ...form, name: event.target.value })}
        />
      )}
      <TypeInput placeholder="Optional" value={form.type} onChange={(type) => setForm({ ...form, type })} />
      <JsonField
        label="Attributes"
        placeholder='{"site": "Porto"}'
        value={form.attributes}
        onChange={(attributes) => setForm({ ...form, attributes })}
      />
    </FormDialog>
  );
}
