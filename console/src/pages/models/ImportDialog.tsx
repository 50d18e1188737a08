import { Alert, FileInput, List, Text, TextInput } from "@mantine/core";
import { FileUp, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { body, http, useAction } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { Problem } from "@/components/states";
import { counted, sentence } from "@/format/words";
import { createModel } from "./create";

async function read(file: File) {
  const text = await file.text();
  if (text.includes("\ufffd")) throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8.`);
  return text.includes('"builderModel"')
    ? { ...(await body(http.POST("/blocks/import", { body: { text } }))), text: null }
    : { document: await body(http.POST("/blocks/parse", { body: { text } })), notes: [], text };
}

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const reading = useAction(read, { inline: true, onSuccess: ({ document }) => setName(document.name) });
  const found = reading.data;
  return (
    <FormDialog
      title="Import a model"
      submit="Import as a draft"
      size="lg"
      disabled={!found}
      onSubmit={() => createModel(name, { document: found?.document, text: found?.text, note: "Imported" })}
      onClose={onClose}
    >
      <FileInput
        label="File"
        description="A model in YAML or JSON, or an export from Cumulocity’s Analytics Builder."
        placeholder="Choose a file"
        accept=".yaml,.yml,.json"
        leftSection={<FileUp />}
        onChange={(file) => file && reading.mutate(file)}
      />
      <Problem error={reading.error} />
      {found && (
        <>
          <TextInput label="Name" required value={name} onChange={(event) => setName(event.target.value)} />
          <Text size="sm">It has {counted(Object.keys(found.document.blocks).length, "block")}.</Text>
          {found.notes.length > 0 && (
            <Alert color="yellow" icon={<TriangleAlert />} title="Look at these before you activate it">
              <List size="sm" spacing={4}>
                {found.notes.map((note) => (
                  <List.Item key={note}>{sentence(note)}</List.Item>
                ))}
              </List>
            </Alert>
          )}
        </>
      )}
    </FormDialog>
  );
}
