import { FileInput, TagsInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, body, http, type Schemas } from "@/api/client";
import { FormDialog } from "./FormDialog";

const base64 = async (file: File) =>
  btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));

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
  const [signature, setSignature] = useState<File | null>(null);
  const keys = api.useQuery("get", "/signing-keys", {}, { refetchInterval: false });
  const known = api.useQuery("get", "/device-types", {}, { refetchInterval: false });
  async function upload() {
    const query = {
      filename: file?.name ?? "",
      version: version || undefined,
      part: part || undefined,
      device_types: types,
      signature: signature ? await base64(signature) : undefined,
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
      done="Artifact uploaded."
      disabled={!file}
      onSubmit={upload}
      onClose={onClose}
    >
      <FileInput label="File" placeholder="Choose a file" value={file} onChange={setFile} />
      <TextInput
        label="Version"
        description="A device is not moved to an older version unless you allow it."
        placeholder="From the file's name"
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
      {keys.data?.some((key) => key.offline) && (
        <FileInput
          label="Signature"
          description="From openssl dgst -sha256 -sign, with a key of your own."
          placeholder="Let the server sign"
          clearable
          clearButtonProps={{ "aria-label": "Clear" }}
          value={signature}
          onChange={setSignature}
        />
      )}
    </FormDialog>
  );
}
