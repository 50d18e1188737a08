import { Button, FileButton, Group, MultiSelect, Pill, Stack, TagsInput } from "@mantine/core";
import { Upload } from "lucide-react";
import { useState } from "react";
import { counted } from "@/format/words";
import { useDeviceNames, useListNames } from "./pickers";
import { hasNames, type Names } from "./selection";
import { useNamesFile } from "./useNamesFile";

/** More names than this are shown as their count. */
const MOST_SHOWN = 20;

interface NamesFieldProps {
  verb: "Include" | "Exclude";
  withoutLists?: boolean;
  value?: Names | null;
  onChange: (names: Names | null) => void;
}

/** Devices by name: typed, read from a file, or in stored lists. */
export function NamesField({ verb, withoutLists, value, onChange }: NamesFieldProps) {
  const [search, setSearch] = useState("");
  const { names = [], lists = [] } = value ?? {};
  const known = useDeviceNames(search);
  const stored = useListNames();

  function change(part: Names) {
    const next = { names, lists, ...part };
    onChange(hasNames(next) ? next : null);
  }
  const upload = useNamesFile();

  const many = names.length > MOST_SHOWN;
  return (
    <Stack gap={6}>
      <Group gap="xs" align="flex-end">
        <TagsInput
          flex="2 1 200px"
          label={`${verb} devices`}
          placeholder="Device name"
          splitChars={["\n"]}
          data={known}
          onSearchChange={setSearch}
          value={many ? [] : names}
          onChange={(given) => change({ names: many ? [...new Set([...names, ...given])] : given })}
        />
        {!withoutLists && stored.length + lists.length > 0 && (
          <MultiSelect
            flex="1.5 1 160px"
            label={`${verb} lists`}
            placeholder={lists.length ? undefined : "Stored list"}
            searchable
            data={[...new Set([...stored, ...lists])]}
            value={lists}
            onChange={(given) => change({ lists: given })}
          />
        )}
        <FileButton
          key={upload.submittedAt}
          onChange={(file) =>
            file &&
            upload.mutate({
              file,
              use: (found) => change({ names: [...new Set([...names, ...found.names])] }),
            })
          }
          inputProps={{ "aria-label": `${verb} file` }}
        >
          {(props) => (
            <Button
              {...props}
              variant="default"
              leftSection={<Upload />}
              loading={upload.isPending}
              aria-label={`${verb} from a file`}
            >
              File
            </Button>
          )}
        </FileButton>
      </Group>
      {many && (
        <Pill
          withRemoveButton
          onRemove={() => change({ names: [] })}
          removeButtonProps={{ "aria-label": "Remove these names", "aria-hidden": false, tabIndex: 0 }}
          w="fit-content"
          flex="none"
        >
          {counted(names.length, "name")}: {names.slice(0, 3).join(", ")}…
        </Pill>
      )}
      {upload.problem}
    </Stack>
  );
}
