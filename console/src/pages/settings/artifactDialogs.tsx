import { Modal, TagsInput, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, body, http, notify, type Schemas } from "@/api/client";
import { CopyBlock } from "@/components/CopyBlock";
import { FormDialog } from "@/components/FormDialog";
import { Facts } from "@/components/layout";
import { formatBytes } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { counted } from "@/format/words";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { isComplete, quote, type Selection, usePreview } from "@/selection/selection";

interface Props {
  artifact: Schemas["Artifact"];
  onClose: () => void;
}

const at = ({ sha256 }: Props["artifact"]) => ({ params: { path: { reference: sha256 } } });

function Details({ artifact, onClose }: Props) {
  const signer = api.useQuery("get", "/signing-keys").data?.find((key) => key.id === artifact.key_id);
  return (
    <Modal opened size="lg" title={artifact.filename} onClose={onClose}>
      <Facts
        facts={[
          ["Part", artifact.part],
          ["Version", artifact.version],
          ["Fits", artifact.device_types.join(", ") || "Any type"],
          ["Size", `${formatBytes(artifact.size)} (${counted(artifact.size, "byte")})`],
          ["Uploaded", formatTime(artifact.created_at)],
          ["Rolled out", artifact.used ? "Yes, so it can no longer be edited" : "Not yet"],
          ["SHA-256", <CopyBlock key="hash" label="the hash" text={artifact.sha256} />],
          ["Signed by", signer?.name ?? artifact.key_id],
          ["Signature", <CopyBlock key="signature" label="the signature" text={artifact.signature} />],
        ]}
      />
    </Modal>
  );
}

function Edit({ artifact, onClose }: Props) {
  const [changes, setChanges] = useState<Partial<Props["artifact"]>>({});
  const form = { ...artifact, ...changes };
  const field = (key: "filename" | "part" | "version", label: string) => (
    <TextInput
      label={label}
      value={form[key] ?? ""}
      onChange={(event) => setChanges({ ...changes, [key]: event.target.value })}
    />
  );
  const { filename, part, version, device_types } = artifact;
  const save = () =>
    http.PATCH("/artifacts/{reference}", {
      ...at(artifact),
      body: { ...changes, was: { filename, part, version, device_types } },
    });
  return (
    <FormDialog title={`Edit ${artifact.filename}`} submit="Save" onSubmit={save} onClose={onClose}>
      {field("filename", "File name")}
      {field("version", "Version")}
      {field("part", "Part")}
      <TagsInput
        label="Device types"
        placeholder={form.device_types.length ? undefined : "Any type"}
        value={form.device_types}
        onChange={(device_types) => setChanges({ ...changes, device_types })}
      />
    </FormDialog>
  );
}

function Baseline({ artifact, onClose }: Props) {
  const [selection, setSelection] = useState<Selection>({
    query: artifact.device_types.map((type) => `thingTypeName:${quote(type)}`).join(" OR ") || null,
  });
  const preview = usePreview(selection);
  const count = isComplete(selection) && !preview.isPlaceholderData && preview.data?.count;
  async function record() {
    const done = await body(http.POST("/baselines", { body: { artifact: artifact.sha256, selection } }));
    notify(`Recorded for ${counted(done.count, "device")}.`);
  }
  return (
    <FormDialog
      title={`Record ${artifact.filename} as installed`}
      submit={count ? `Record for ${counted(count, "device")}` : "Record"}
      size="lg"
      disabled={!count}
      onSubmit={record}
      onClose={onClose}
    >
      <Text size="sm">
        Say which devices run it already, so that a roll-back can return them to it. Nothing is sent to them.
      </Text>
      <SelectionPicker value={selection} onChange={setSelection} />
    </FormDialog>
  );
}

function Remove({ artifact, onClose }: Props) {
  return (
    <FormDialog
      title={`Delete ${artifact.filename}?`}
      submit="Delete 1 artifact"
      danger
      onSubmit={() => http.DELETE("/artifacts/{reference}", at(artifact))}
      onClose={onClose}
    >
      This deletes its {formatBytes(artifact.size)} for good.
    </FormDialog>
  );
}

export const DIALOGS = { details: Details, edit: Edit, baseline: Baseline, remove: Remove };
