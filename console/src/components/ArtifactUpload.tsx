import { FileInput, TagsInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, body, http, type Schemas } from "@/api/client";
import { FormDialog } from "./FormDialog";

export function ArtifactUpload({
  onUploaded,
  onClose,
}: {
  onUploaded?: (artifact: Schemas["Artifact"]) => void;
  onClose: () => void;
}) {
  const [file, setFile] = useState<File | null>(null);
  const [version, setVersion] = useState("");
  const [part, setPart] = useState("");
  const [types, setTypes] = useState<string[]>([]);
  const known = api.useQuery("get", "/device-types", {}, { refetchInterval: false });
  async function upload() {
    const query = {
      filename: file?.name ?? "",
      version: version || undefined,
      part: part || undefined,
      device_types: types,
    };
    const artifact = await body(
      http.POST("/artifacts", {
        params: { query },
        body: "",
        bodySerializer: () => file,
        headers: { "Content-Type": "application/octet-stream" },
      }),
    );
    onUploaded?.(artifact);
  }
  return (
    <FormDialog
      title="Upload an artifact"
      submit="Upload"
      done="Artifact uploaded and signed."
      disabled={!file}
      onSubmit={upload}
      onClose={onClose}
    >
      <FileInput label="File" placeholder="Choose a file" value={file} onChange={setFile} />
      <TextInput
        label="Version"
        description="A device is not moved to an older version unless you allow it."
        placeholder="1.4.2"
        value={version}
        onChange={(event) => setVersion(event.target.value)}
      />
      <TextInput
        label="Part"
        description="Releases of one part replace each other."
        placeholder="firmware"
        value={part}
        onChange={(event) => setPart(event.target.value)}
      />
      <TagsInput
        label="Device types"
        description="Other devices never get it."
        placeholder={types.length ? undefined : "Any type"}
        data={known.data?.map((type) => type.name)}
        value={types}
        onChange={setTypes}
      />
    </FormDialog>
  );
}
