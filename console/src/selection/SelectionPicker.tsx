import { Anchor, Group, MultiSelect, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useState } from "react";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { Explain } from "./Explain";
import { NamesField } from "./NamesField";
import { useGroupNames } from "./pickers";
import { QueryInput } from "./QueryInput";
import { hasNames, isComplete, type Selection, usePreview } from "./selection";

function Count({ selection }: { selection: Selection }) {
  const [settled] = useDebouncedValue(selection, 200);
  const { data, error } = usePreview(settled);
  if (!isComplete(settled)) return "Choose devices. The query * means all of them.";
  if (error)
    return (
      <Text span inherit c="red">
        {sentence(error.message)}
      </Text>
    );
  return (
    data &&
    `${counted(data.count, "device")} selected${data.excluded ? `, ${formatNumber(data.excluded)} excluded` : ""}`
  );
}

interface SelectionPickerProps {
  value: Selection;
  onChange: (selection: Selection) => void;
  /** Shows the fields for included and excluded names from the start. */
  expanded?: boolean;
}

/** Says which devices: a query, groups and names, less the excluded, with a live count. */
export function SelectionPicker({ value, onChange, expanded = false }: SelectionPickerProps) {
  const [opened, setOpened] = useState(expanded || hasNames(value.include) || hasNames(value.exclude));
  const [explaining, setExplaining] = useState(false);
  const groups = value.groups ?? [];
  const known = useGroupNames();
  return (
    <Stack gap="xs">
      <Group gap="xs" align="flex-start">
        <QueryInput
          flex="2 1 240px"
          label="Query"
          value={value.query ?? ""}
          onChange={(query) => onChange({ ...value, query: query.trim() ? query : null })}
        />
        <MultiSelect
          flex="1 1 160px"
          label="Groups"
          placeholder={groups.length ? undefined : "Add a group"}
          searchable
          limit={50}
          nothingFoundMessage="No such group"
          data={[...new Set([...known, ...groups])]}
          value={groups}
          onChange={(chosen) => onChange({ ...value, groups: chosen })}
        />
      </Group>
      {opened && (
        <>
          <NamesField
            verb="Include"
            value={value.include}
            onChange={(include) => onChange({ ...value, include })}
          />
          <NamesField
            verb="Exclude"
            value={value.exclude}
            onChange={(exclude) => onChange({ ...value, exclude })}
          />
        </>
      )}
      <Group justify="space-between" gap="xs">
        <Text size="xs" c="dimmed" role="status" flex="1 1 auto">
          <Count selection={value} />
        </Text>
        {!explaining && isComplete(value) && (
          <Anchor component="button" type="button" size="xs" onClick={() => setExplaining(true)}>
            Check one device
          </Anchor>
        )}
        {!opened && (
          <Anchor component="button" type="button" size="xs" onClick={() => setOpened(true)}>
            Include or exclude by name
          </Anchor>
        )}
      </Group>
      {explaining && <Explain selection={value} />}
    </Stack>
  );
}
