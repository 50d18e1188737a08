import { Checkbox, SegmentedControl, Select, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { JsonField, parseObject } from "@/components/JsonField";
import { counted } from "@/format/words";
import type { Selection } from "@/selection/selection";
import { TypeInput } from "./DeviceDialog";

export interface Target {
  selection: Selection;
  count: number;
}

export const oneDevice = (name: string): Target => ({ selection: { include: { names: [name] } }, count: 1 });

interface Props {
  target: Target;
  onDone?: () => void;
  onClose: () => void;
}

/** The server refuses the request if the selection no longer holds as many devices as were confirmed. */
const confirmed = ({ selection, count }: Target) => ({ selection, expected: count });
const devices = (target: Target) => counted(target.count, "device");

function Membership({ target, onDone, onClose }: Props) {
  const { data } = api.useQuery("get", "/groups", { params: { query: { limit: 1000 } } });
  const [name, setName] = useState<string | null>(null);
  const [verb, setVerb] = useState("Add");
  const submit = () =>
    http
      .POST(verb === "Add" ? "/groups/{name}/add" : "/groups/{name}/remove", {
        params: { path: { name: name ?? "" } },
        body: target.selection,
      })
      .then(onDone);
  return (
    <FormDialog
      title="Change groups"
      submit={`${verb} ${devices(target)}`}
      done="The group is changed."
      disabled={!name}
      onSubmit={submit}
      onClose={onClose}
    >
      <SegmentedControl aria-label="Change" data={["Add", "Remove"]} value={verb} onChange={setVerb} />
      <Select
        label="Group"
        searchable
        nothingFoundMessage="Make a group first, under Groups"
        data={data?.items.filter((group) => !group.query).map((group) => group.name) ?? []}
        value={name}
        onChange={setName}
      />
    </FormDialog>
  );
}

function Edit({ target, onDone, onClose }: Props) {
  const [type, setType] = useState("");
  const [text, setText] = useState("");
  const [untype, setUntype] = useState(false);
  const attributes = parseObject(text);
  const submit = () =>
    http
      .POST("/selections/edit", {
        body: { ...confirmed(target), edit: { attributes, ...(untype ? { type: null } : type && { type }) } },
      })
      .then(onDone);
  return (
    <FormDialog
      title="Edit type and attributes"
      submit={`Change ${devices(target)}`}
      done="The devices are changed."
      disabled={!attributes || !(type || untype || text)}
      onSubmit={submit}
      onClose={onClose}
    >
      <TypeInput placeholder="Leave as it is" disabled={untype} value={type} onChange={setType} />
      <Checkbox
        label="Take their type away"
        checked={untype}
        onChange={(event) => setUntype(event.target.checked)}
      />
      <JsonField
        label="Attributes"
        description="These are merged in. A null removes one."
        placeholder='{"site": "Porto"}'
        value={text}
        onChange={setText}
      />
    </FormDialog>
  );
}

export function ChangeShadows({ target, onDone, onClose }: Props) {
  const [part, setPart] = useState("Desired");
  const [name, setName] = useState("");
  const [text, setText] = useState("");
  const values = parseObject(text);
  const submit = () =>
    http
      .POST("/selections/shadow", {
        body: { ...confirmed(target), name: name.trim(), state: { [part.toLowerCase()]: values } },
      })
      .then(onDone);
  return (
    <FormDialog
      title="Write to shadows"
      submit={`Change ${devices(target)}`}
      done="The shadows are changed."
      disabled={!values || !text}
      onSubmit={submit}
      onClose={onClose}
    >
      <SegmentedControl
        aria-label="Part of the shadow"
        data={["Desired", "Reported"]}
        value={part}
        onChange={setPart}
      />
      <JsonField
        label={`${part} state`}
        description="This is merged into each shadow. A null removes a value."
        placeholder='{"mode": "eco"}'
        value={text}
        onChange={setText}
      />
      <TextInput
        label="Named shadow"
        placeholder="None: the classic one"
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
    </FormDialog>
  );
}

export function SendCommand({ target, onDone, onClose }: Props) {
  const [name, setName] = useState("");
  const [text, setText] = useState("");
  const [lifetime, setLifetime] = useState("5m");
  const parameters = parseObject(text);
  const submit = () =>
    http
      .POST("/commands", {
        body: { ...confirmed(target), name, parameters: parameters ?? {}, expires_in: lifetime },
      })
      .then(onDone);
  return (
    <FormDialog
      title="Send a command"
      submit={`Send to ${devices(target)}`}
      done="Sent. The answers are under Commands."
      disabled={!name || !parameters}
      onSubmit={submit}
      onClose={onClose}
    >
      <TextInput
        label="Command"
        placeholder="reboot"
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <JsonField label="Parameters" placeholder="{}" value={text} onChange={setText} />
      <TextInput
        label="Expires after"
        value={lifetime}
        onChange={(event) => setLifetime(event.target.value)}
      />
    </FormDialog>
  );
}

export function Delete({ target, onDone, onClose }: Props) {
  return (
    <FormDialog
      title={`Delete ${devices(target)}?`}
      submit={`Delete ${devices(target)}`}
      danger
      done={`Deleted ${devices(target)}.`}
      onSubmit={() => http.POST("/selections/delete", { body: confirmed(target) }).then(onDone)}
      onClose={onClose}
    >
      A deleted device loses its credentials, shadow, alarms and readings. This cannot be undone.
    </FormDialog>
  );
}

export const BULK_DIALOGS = {
  "Change groups": Membership,
  "Edit type and attributes": Edit,
  "Write to shadows": ChangeShadows,
  "Send a command": SendCommand,
  Delete,
};
