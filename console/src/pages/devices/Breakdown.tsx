import { Drawer, Progress, Select, SimpleGrid, Stack, Text } from "@mantine/core";
import { api, type Schemas } from "@/api/client";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { TextButton } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { fieldIs } from "@/selection/fields";
import type { Selection } from "@/selection/selection";

const MOST_VALUES = 100;

function Summary({ selection, field }: { selection: Selection; field: string }) {
  const numbers = api.useQuery("post", "/selections/statistics", {
    params: { query: { field } },
    body: selection,
  }).data?.numbers;
  if (!numbers) return null;
  const figures: [string, number][] = [
    ["Minimum", numbers.minimum],
    ["Average", numbers.average],
    ["Maximum", numbers.maximum],
    ["Deviation", numbers.standard_deviation],
    ...numbers.percentiles.map(({ percent, value }): [string, number] => [`Percentile ${percent}`, value]),
    ["Sum", numbers.sum],
  ];
  return (
    <Card title={`Over ${counted(numbers.count, "number")}`}>
      <SimpleGrid cols={{ base: 3, xs: 4 }} spacing="xs">
        {figures.map(([label, value]) => (
          <div key={label}>
            <Text size="xs" c="dimmed">
              {label}
            </Text>
            <Text size="sm" fw={600} className="numeric">
              {formatNumber(value)}
            </Text>
          </div>
        ))}
      </SimpleGrid>
    </Card>
  );
}

interface BreakdownProps {
  selection: Selection;
  field: string;
  onField: (field: string | null) => void;
  onNarrow: (term: string) => void;
}

/** How the selected devices spread over the values of any field. */
export function Breakdown({ selection, field, onField, onNarrow }: BreakdownProps) {
  const known = api.useQuery("get", "/query/fields", {}, { refetchInterval: false }).data ?? [];
  const facets = api.useQuery("post", "/selections/facets", {
    params: { query: { field: [field], limit: MOST_VALUES } },
    body: selection,
  });
  const values = ({ buckets, distinct, missing }: Schemas["Facet"]) =>
    buckets.length ? (
      <Card
        flush
        title={
          counted(distinct, "value") +
          (distinct > buckets.length ? `, the ${buckets.length} most common` : "")
        }
        actions={
          missing > 0 && (
            <Text size="xs" c="dimmed">
              {counted(missing, "device")} without one
            </Text>
          )
        }
      >
        <DataTable
          label="Values"
          rows={buckets}
          rowKey={({ value }) => value}
          columns={[
            {
              title: "Value",
              cell: ({ value }) => (
                <TextButton
                  onClick={() => {
                    onNarrow(fieldIs(field, value));
                    onField(null);
                  }}
                >
                  {value}
                </TextButton>
              ),
            },
            {
              title: "Share",
              header: null,
              width: "40%",
              cell: ({ count }) => (
                <Progress
                  aria-hidden
                  size={6}
                  color="blue.5"
                  value={(100 * count) / (buckets[0]?.count ?? 1)}
                />
              ),
            },
            { title: "Devices", right: true, cell: ({ count }) => formatNumber(count) },
          ]}
        />
      </Card>
    ) : (
      <Empty title="None of these devices has it">Choose another field.</Empty>
    );
  return (
    <Drawer opened size={520} title="Break down by a field" onClose={() => onField(null)}>
      <Stack gap="sm">
        <Select
          aria-label="Field"
          searchable
          limit={200}
          data={[...new Set(["type", "group", field, ...known])]}
          value={field}
          onChange={onField}
        />
        <Summary selection={selection} field={field} />
        <Loaded query={facets}>{([facet]) => facet && values(facet)}</Loaded>
      </Stack>
    </Drawer>
  );
}
