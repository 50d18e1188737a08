import { Button, FileButton, Group, Text, Textarea } from "@mantine/core";
import { http, type Schemas } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { counted } from "@/format/words";
import { NameReport } from "@/selection/NameReport";
import { useNamesFile } from "@/selection/useNamesFile";
import { NameAndDescription } from "./NameAndDescription";

/** A longer list is changed by files, not edited as text. */
const MOST_EDITED = 5000;

export interface OpenedList {
  name: string;
  description: string;
  version: number;
  names: string[];
  report?: Schemas["ListReport"];
  used_by?: string[];
}

export const NEW_LIST: OpenedList = { name: "", description: "", version: 0, names: [] };

const FROM_FILE = {
  Add: (held: string[], read: string[]) => [...held, ...read],
  Remove: (held: string[], read: string[]) => {
    const gone = new Set(read);
    return held.filter((name) => !gone.has(name));
  },
  Replace: (_: string[], read: string[]) => read,
};

export function ListDialog({
  form,
  onChange,
  onClose,
}: {
  form: OpenedList;
  onChange: (form: OpenedList) => void;
  onClose: () => void;
}) {
  const names = [...new Set(form.names.map((name) => name.trim()).filter(Boolean))];
  const read = useNamesFile();
  const take = (file: File, verb: keyof typeof FROM_FILE) =>
    read.mutate({
      file,
      use: (found) =>
        onChange({
          ...form,
          names: FROM_FILE[verb](names, found.names),
          report: verb === "Replace" ? found.report : undefined,
        }),
    });
  const save = () =>
    http.PUT("/lists/{name}", {
      params: { path: { name: form.name.trim() } },
      body: { names, description: form.description, version: form.version },
    });
  return (
    <FormDialog
      title={form.version ? `Edit ${form.name}` : "New list"}
      submit={`Save ${counted(names.length, "name")}`}
      disabled={!form.name.trim() || read.isPending}
      onSubmit={save}
      onClose={onClose}
    >
      <NameAndDescription isNew={!form.version} form={form} onChange={onChange} />
      {form.names.length <= MOST_EDITED && (
        <Textarea
          label="Device names, one a line"
          rows={8}
          spellCheck={false}
          value={form.names.join("\n")}
          onChange={(event) =>
            onChange({ ...form, names: event.target.value.split("\n"), report: undefined })
          }
        />
      )}
      <Group gap="xs" key={read.submittedAt}>
        <Text size="sm" c="dimmed" flex={1}>
          From a file
        </Text>
        {(Object.keys(FROM_FILE) as (keyof typeof FROM_FILE)[]).map((verb) => (
          <FileButton
            key={verb}
            inputProps={{ "aria-label": `${verb} file` }}
            onChange={(file) => file && take(file, verb)}
          >
            {(props) => (
              <Button {...props} size="xs" variant="default">
                {verb}
              </Button>
            )}
          </FileButton>
        ))}
      </Group>
      {read.problem}
      {form.report && <NameReport report={form.report} />}
      {!!form.used_by?.length && (
        <Text size="sm">A change takes effect at once in {form.used_by.join(", ")}.</Text>
      )}
    </FormDialog>
  );
}
