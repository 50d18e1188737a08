import { Box, Group, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { Cpu, SearchX } from "lucide-react";
import { useState } from "react";
import { api, hasCode } from "@/api/client";
import { useParameters } from "@/components/address";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { allOf } from "@/selection/fields";
import { QueryInput } from "@/selection/QueryInput";
import { BulkActions } from "./BulkActions";
import { DeviceTable } from "./DeviceTable";
import { Facets } from "./Facets";

const MOST_ATTRIBUTES = 4;

function Matches({ query, total, attributes }: { query: string; total: number; attributes: string[] }) {
  const [chosen, setChosen] = useState<string[]>([]);
  return (
    <>
      <Group justify="space-between" px="md" py={8}>
        <Text size="sm" fw={600} role="status">
          {chosen.length > 0 && `${formatNumber(chosen.length)} selected of `}
          {counted(total, "device")}
        </Text>
        <BulkActions
          target={
            chosen.length
              ? { selection: { include: { names: chosen } }, count: chosen.length }
              : { selection: { query }, count: total }
          }
          onDone={() => setChosen([])}
        />
      </Group>
      <DeviceTable query={query} total={total} attributes={attributes} chosen={chosen} onChoose={setChosen} />
    </>
  );
}

/** A lone word is taken for a part of a name. */
const asQuery = (text: string) =>
  /^[\p{L}\p{N}_.][\p{L}\p{N}_.-]*$/u.test(text.trim()) ? `thingName:*${text.trim()}*` : allOf(text);

export function DeviceSearch() {
  const [{ query: text = "" }, setParameters] = useParameters();
  const [query] = useDebouncedValue(asQuery(text), 150);
  const count = api.useQuery(
    "get",
    "/devices",
    { params: { query: { query, limit: 0 } } },
    { placeholderData: keepPreviousData },
  );
  const fields = api.useQuery("get", "/query/fields", {}, { refetchInterval: false }).data ?? [];
  const attributes = fields.filter((field) => /^attributes\../.test(field)).slice(0, MOST_ATTRIBUTES);
  const mistake = count.error && !hasCode(count.error, "unreachable") ? count.error : null;
  return (
    <Stack gap="sm">
      <QueryInput
        aria-label="Search devices"
        placeholder="A name, or a query such as attributes.site:Porto"
        value={text}
        onChange={(query) => setParameters({ query })}
      />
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
                    <Matches key={query} query={query} total={total} attributes={attributes} />
                  ) : query === "*" ? (
                    <Empty icon={Cpu} title="No devices yet">
                      <TextLink to="/?connect=1">Connect a first one</TextLink>, or{" "}
                      <TextLink to="/devices/import">import a file</TextLink> of them.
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
            <Facets
              query={query}
              attributes={attributes}
              onNarrow={(term) => setParameters({ query: allOf(query, term) }, { push: true })}
            />
          </Box>
        )}
      </Group>
    </Stack>
  );
}
