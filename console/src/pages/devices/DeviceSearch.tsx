import { Box, Group, SimpleGrid, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { ChartBar, Cpu, ListFilter, SearchX } from "lucide-react";
import { useState } from "react";
import { api, hasCode } from "@/api/client";
import { useParameters } from "@/components/address";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { OperatorLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { allOf } from "@/selection/fields";
import { NamesField } from "@/selection/NamesField";
import { QueryInput } from "@/selection/QueryInput";
import { hasNames, type Selection } from "@/selection/selection";
import { Breakdown } from "./Breakdown";
import { BulkActions } from "./BulkActions";
import { DeviceTable } from "./DeviceTable";
import { Facets } from "./Facets";

const MOST_ATTRIBUTES = 4;

interface MatchesProps {
  selection: Selection;
  total: number;
  attributes: string[];
  onBreakDown: () => void;
}

function Matches({ selection, total, attributes, onBreakDown }: MatchesProps) {
  const [chosen, setChosen] = useState<string[]>([]);
  const target = chosen.length
    ? { selection: { include: { names: chosen } }, count: chosen.length }
    : { selection, count: total };
  return (
    <>
      <Group gap="xs" px="md" py={8}>
        <Text size="sm" fw={600} role="status" mr="auto">
          {chosen.length > 0 && `${formatNumber(chosen.length)} selected of `}
          {counted(total, "device")}
        </Text>
        <Group gap="xs">
          <IconButton
            icon={ChartBar}
            label="Break down by a field"
            variant="default"
            size={30}
            onClick={onBreakDown}
          />
          <BulkActions target={target} onDone={() => setChosen([])} />
        </Group>
      </Group>
      <DeviceTable
        selection={selection}
        total={total}
        attributes={attributes}
        chosen={chosen}
        onChoose={setChosen}
      />
    </>
  );
}

/** A lone word is taken for a part of a name. */
const asQuery = (text: string) =>
  /^[\p{L}\p{N}_.][\p{L}\p{N}_.-]*$/u.test(text.trim()) ? `thingName:*${text.trim()}*` : allOf(text);

export function DeviceSearch() {
  const [{ query: text = "", list }, setParameters] = useParameters();
  const [query] = useDebouncedValue(asQuery(text), 150);
  const [names, setNames] = useState<Selection | null>(list ? { include: { lists: [list] } } : null);
  const [field, setField] = useState<string | null>(null);
  // With names to include, an empty search means those alone.
  const selection = { ...names, query: query === "*" && hasNames(names?.include) ? null : query };
  const count = api.useQuery(
    "post",
    "/selections/devices",
    { params: { query: { limit: 0 } }, body: selection },
    { placeholderData: keepPreviousData },
  );
  const narrow = (term: string) => setParameters({ query: allOf(query, term) }, { push: true });
  const fields = api.useQuery("get", "/query/fields", {}, { refetchInterval: false }).data ?? [];
  const attributes = fields.filter((field) => /^attributes\../.test(field)).slice(0, MOST_ATTRIBUTES);
  const mistake = count.error && !hasCode(count.error, "unreachable") ? count.error : null;
  return (
    <Stack gap="sm">
      <Group gap="xs" wrap="nowrap">
        <QueryInput
          flex={1}
          aria-label="Search devices"
          placeholder="A name, or a query such as attributes.site:Porto"
          value={text}
          onChange={(query) => setParameters({ query })}
        />
        <IconButton
          icon={ListFilter}
          label="Include or exclude by name"
          variant={names ? "light" : "default"}
          color={names ? "blue" : undefined}
          size={36}
          aria-expanded={!!names}
          onClick={() => {
            setNames(names ? null : {});
            setParameters({ list: null });
          }}
        />
      </Group>
      {names && (
        <Card>
          <SimpleGrid cols={{ base: 1, lg: 2 }} spacing="sm">
            <NamesField
              verb="Include"
              value={names.include}
              onChange={(include) => setNames({ ...names, include })}
            />
            <NamesField
              verb="Exclude"
              value={names.exclude}
              onChange={(exclude) => setNames({ ...names, exclude })}
            />
          </SimpleGrid>
        </Card>
      )}
      <Group align="flex-start" gap="sm" wrap="nowrap">
        <Box flex={1} miw={0}>
          <Card flush>
            {mistake ? (
              <Empty icon={SearchX} title="This query is not complete">
                {sentence(mistake.message)}
              </Empty>
            ) : (
              <Loaded query={count}>
                {({ total }) =>
                  total ? (
                    <Matches
                      key={JSON.stringify(selection)}
                      selection={selection}
                      total={total}
                      attributes={attributes}
                      onBreakDown={() => setField("type")}
                    />
                  ) : query === "*" && !names ? (
                    <Empty icon={Cpu} title="No devices yet">
                      <OperatorLink to="/?connect=1">Connect a first one</OperatorLink>, or{" "}
                      <OperatorLink to="/devices/import">import a file</OperatorLink> of them.
                    </Empty>
                  ) : (
                    <Empty icon={SearchX} title="No device matches">
                      Names and values are case-sensitive. A * stands for any text.
                    </Empty>
                  )
                }
              </Loaded>
            )}
          </Card>
        </Box>
        {!!count.data?.total && (
          <Box w={230} visibleFrom="md">
            <Facets selection={selection} attributes={attributes} onNarrow={narrow} onMore={setField} />
          </Box>
        )}
      </Group>
      {field && <Breakdown selection={selection} field={field} onField={setField} onNarrow={narrow} />}
    </Stack>
  );
}
