import { Combobox, Group, Text, TextInput, type TextInputProps, useCombobox } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { Search } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { formatNumber } from "@/format/numbers";

type QueryInputProps = { value: string; onChange: (query: string) => void } & Omit<
  TextInputProps,
  "value" | "onChange"
>;

/** A fleet query, with completion of the field or value at the cursor. */
export function QueryInput({ value, onChange, ...rest }: QueryInputProps) {
  const combobox = useCombobox({ onDropdownClose: () => combobox.resetSelectedOption() });
  const [cursor, setCursor] = useState(value.length);
  const typed = value.slice(0, cursor);
  const [text] = useDebouncedValue(typed, 60);
  const { data } = api.useQuery(
    "get",
    "/query/completions",
    { params: { query: { text, limit: 8 } } },
    { enabled: combobox.dropdownOpened, refetchInterval: false },
  );
  // The server counts characters, where JavaScript counts UTF-16 units.
  const kept = [...text].slice(0, data?.start).join("");
  const suggestions =
    text === typed ? (data?.suggestions ?? []).filter((each) => kept + each.text !== typed) : [];

  function accept(suggestion: string) {
    onChange(kept + suggestion + value.slice(cursor));
    setCursor(kept.length + suggestion.length);
    combobox.resetSelectedOption();
    if (!suggestion.endsWith(":")) combobox.closeDropdown();
  }
  return (
    <Combobox store={combobox} onOptionSubmit={accept} shadow="md">
      <Combobox.Target withExpandedAttribute>
        <TextInput
          role="combobox"
          leftSection={<Search />}
          placeholder="thingTypeName:pump AND attributes.site:Porto"
          spellCheck={false}
          autoCapitalize="off"
          {...rest}
          value={value}
          onChange={(event) => {
            onChange(event.target.value);
            setCursor(event.target.selectionStart ?? 0);
            combobox.openDropdown();
            combobox.resetSelectedOption();
          }}
          onSelect={(event) => setCursor(event.currentTarget.selectionStart ?? 0)}
          onClick={() => combobox.openDropdown()}
          onBlur={() => combobox.closeDropdown()}
        />
      </Combobox.Target>
      <Combobox.Dropdown hidden={!suggestions.length}>
        <Combobox.Options aria-label="Suggestions">
          {suggestions.map((suggestion) => (
            <Combobox.Option key={suggestion.text} value={suggestion.text}>
              <Group justify="space-between" wrap="nowrap">
                <Text size="sm" flex="none" maw="100%" truncate>
                  {suggestion.text}
                </Text>
                <Text size="xs" opacity={0.75} truncate>
                  {suggestion.count === null ? suggestion.description : formatNumber(suggestion.count)}
                </Text>
              </Group>
            </Combobox.Option>
          ))}
        </Combobox.Options>
      </Combobox.Dropdown>
    </Combobox>
  );
}
