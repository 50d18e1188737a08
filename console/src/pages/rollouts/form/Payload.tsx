import { Button, Checkbox, Group, Select, Stack, TextInput } from "@mantine/core";
import { Upload } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import { ArtifactUpload } from "@/components/ArtifactUpload";
import { JsonField } from "@/components/JsonField";
import { formatBytes } from "@/format/numbers";
import { artifactName } from "../rollout";
import { type Form, suggestedName } from "./form";

interface Props {
  form: Form;
  onChange: (form: Form) => void;
  nameFault?: string;
}

export function Payload({ form, onChange, nameFault }: Props) {
  const artifacts = api.useQuery("get", "/artifacts").data ?? [];
  const [uploading, setUploading] = useState(false);
  const { plan } = form;
  const chosen = artifacts.find((each) => each.sha256 === plan.artifact);
  const options = artifacts.map((each) => ({ value: each.sha256, label: artifactName(each) }));
  // A template may name its artifact by version or file name.
  if (plan.artifact && !chosen) options.push({ value: plan.artifact, label: plan.artifact });

  function choose(artifact?: Schemas["Artifact"]) {
    const isOwnName = form.name && form.name !== (chosen && suggestedName(chosen));
    onChange({
      ...form,
      name: artifact && !isOwnName ? suggestedName(artifact) : form.name,
      plan: { ...plan, artifact: artifact?.sha256 ?? null },
    });
  }
  return (
    <Stack gap="sm">
      <Group gap="xs" align="flex-end">
        <Select
          flex={1}
          label="Artifact"
          description={
            chosen
              ? `${formatBytes(chosen.size)}, for ${chosen.device_types.join(", ") || "any type of device"}.`
              : "Firmware, or any other file to install."
          }
          placeholder="None"
          searchable
          clearable
          nothingFoundMessage="Nothing like that is uploaded"
          data={options}
          value={plan.artifact ?? null}
          onChange={(sha256) => choose(artifacts.find((each) => each.sha256 === sha256))}
        />
        <Button variant="default" leftSection={<Upload />} onClick={() => setUploading(true)}>
          Upload
        </Button>
      </Group>
      {plan.artifact && (
        <Checkbox
          label="Also install it over a newer release"
          checked={!!plan.allow_downgrade}
          onChange={(event) =>
            onChange({ ...form, plan: { ...plan, allow_downgrade: event.target.checked } })
          }
        />
      )}
      <JsonField
        label="Document"
        description="JSON that each device gets, with the artifact or in place of one."
        placeholder='{"operation": "reboot"}'
        minRows={1}
        value={form.document}
        onChange={(document) => onChange({ ...form, document })}
      />
      <Group gap="xs" align="flex-start">
        <TextInput
          flex="1 1 180px"
          label="Name"
          placeholder="firmware-1-4"
          error={nameFault}
          value={form.name}
          onChange={(event) => onChange({ ...form, name: event.target.value.replace(/\s/g, "-") })}
        />
        <TextInput
          flex="2 1 180px"
          label="Description"
          placeholder="Optional"
          value={plan.description ?? ""}
          onChange={(event) => onChange({ ...form, plan: { ...plan, description: event.target.value } })}
        />
      </Group>
      {uploading && <ArtifactUpload onUploaded={choose} onClose={() => setUploading(false)} />}
    </Stack>
  );
}
