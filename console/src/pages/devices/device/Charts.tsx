import { Box, Button, Group, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { ChartLine, Download, Search } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, useAction } from "@/api/client";
import { MetricChart } from "@/charts/MetricChart";
import { useMarks } from "@/charts/marks";
import { useMetricInfo } from "@/charts/metrics";
import { RangePicker } from "@/charts/RangePicker";
import { type Range, useRange } from "@/charts/range";
import { SeriesFrame } from "@/charts/SeriesFrame";
import { downloadSeries, useSeries } from "@/charts/useSeries";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { formatValue } from "@/format/numbers";
import { DAY, formatTime, HOUR } from "@/format/time";

const HEIGHT = 190;
const AT_FIRST = 12;
/** Each chart is a live query, of which a page may hold a hundred. */
const AT_MOST = 96;

function Texts({ reading: { device, metric }, range }: { reading: Schemas["Reading"]; range: Range }) {
  const state = useSeries({ device: [device], metric: [metric], ...range, every: "raw", limit: 50 });
  const series = state.answer?.series[0];
  return (
    <SeriesFrame state={state} height={HEIGHT}>
      <Box h="100%" display="grid">
        <DataTable
          label={metric}
          rows={[...(series?.time.entries() ?? [])].reverse()}
          rowKey={([row]) => row}
          columns={[
            { title: "Value", cell: ([row]) => formatValue(series?.value?.[row]) },
            { title: "Time", right: true, cell: ([, time]) => formatTime(time, range.tz) },
          ]}
        />
      </Box>
    </SeriesFrame>
  );
}

/** The shortest of a few ranges that holds the newest reading, so that imported history shows at once. */
function rangeReaching(newest: number) {
  const age = Date.now() - newest;
  return age < HOUR
    ? "now-1h"
    : age < DAY
      ? "now-24h"
      : age < 7 * DAY
        ? "now-7d"
        : age < 30 * DAY
          ? "now-30d"
          : String(Math.floor(newest - 90 * DAY));
}

function MetricCards({ device, readings }: { device: string; readings: Schemas["Reading"][] }) {
  const newest = Math.max(...readings.map((reading) => reading.time));
  const [defaultFrom] = useState(rangeReaching(newest));
  const { range: asked, setRange, zoom } = useRange(defaultFrom);
  const range =
    asked.from === defaultFrom && Number(defaultFrom) && !asked.to
      ? { ...asked, to: String(Math.ceil(newest) + 1) }
      : asked;
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(AT_FIRST);
  const selection = { include: { names: [device] } };
  const marks = useMarks(selection, range);
  const info = useMetricInfo();
  const download = useAction((metric: string) =>
    downloadSeries(`${device} ${metric}`, { selection, metric: [metric], ...range, every: "raw" }),
  );
  const matching = readings
    .filter(({ metric }) => metric.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => a.metric.localeCompare(b.metric));
  return (
    <Stack gap="sm" pos="relative">
      <Group gap="xs" justify="flex-end" pos={{ base: "static", lg: "absolute" }} top={-52} right={0}>
        {readings.length > AT_FIRST && (
          <TextInput
            aria-label="Find a metric"
            placeholder="Find a metric"
            leftSection={<Search />}
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        )}
        <RangePicker range={range} onChange={setRange} />
      </Group>
      <SimpleGrid cols={{ base: 1, md: Math.min(2, readings.length) }} spacing="sm">
        {matching.slice(0, most).map((reading) => {
          const { metric, value, digits, time } = reading;
          const { label, unit } = info(metric);
          return (
            <Card
              key={metric}
              title={label}
              actions={
                <>
                  <Text size="sm" fw={600} maw={200} truncate className="numeric">
                    {digits ?? formatValue(value, unit)}
                  </Text>
                  <Text size="xs" c="dimmed">
                    <Ago time={time} />
                  </Text>
                  <IconButton
                    icon={Download}
                    label="Download as CSV"
                    onClick={() => download.mutate(metric)}
                  />
                </>
              }
            >
              {typeof value === "string" ? (
                <Texts reading={reading} range={range} />
              ) : (
                <MetricChart
                  label={label}
                  traces={[{ metric }]}
                  selection={selection}
                  range={range}
                  marks={marks}
                  height={HEIGHT}
                  onZoom={zoom}
                />
              )}
            </Card>
          );
        })}
      </SimpleGrid>
      {matching.length > most && most < AT_MOST && (
        <Button variant="default" onClick={() => setMost(most + AT_FIRST)}>
          Show more of {matching.length} metrics
        </Button>
      )}
    </Stack>
  );
}

export function Charts({ device }: { device: string }) {
  const latest = api.useQuery(
    "get",
    "/latest",
    { params: { query: { device: [device] } } },
    { refetchInterval: 2000 },
  );
  return (
    <Loaded query={latest}>
      {({ readings }) =>
        readings.length ? (
          <MetricCards device={device} readings={readings} />
        ) : (
          <Card>
            <Empty icon={ChartLine} title="No readings yet">
              Each metric gets a chart when its first reading arrives. If the device is sending, look under
              Refused.
            </Empty>
          </Card>
        )
      }
    </Loaded>
  );
}
