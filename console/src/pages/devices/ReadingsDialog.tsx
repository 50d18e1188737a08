import { Group, MultiSelect, SegmentedControl, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { API_ROOT, api, body, download, http } from "@/api/client";
import { RangePicker } from "@/charts/RangePicker";
import type { Range } from "@/charts/range";
import { FormDialog } from "@/components/FormDialog";
import { Problem } from "@/components/states";
import { LOCAL_ZONE } from "@/format/time";
import { counted } from "@/format/words";
import { QueryInput } from "@/selection/QueryInput";

/** One query may name this many metrics. */
const METRICS_AT_ONCE = 100;
const FORMATS = [
  { value: "csv", label: "CSV" },
  { value: "parquet", label: "Parquet" },
  { value: "arrow", label: "Arrow" },
];

/** How many readings there are, and the very span in which they were counted, since "now" moves on. */
async function countReadings(chosen: string[], query: string, range: Range) {
  const names = [...chosen];
  for (let after: string | null | undefined; !chosen.length && after !== null; ) {
    const page = await body(http.GET("/metrics", { params: { query: { query, after, limit: 1000 } } }));
    names.push(...page.metrics.map((metric) => metric.name));
    after = page.next;
  }
  let [count, span] = [0, { to: "now", ...range }];
  for (let start = 0; start < names.length; start += METRICS_AT_ONCE) {
    const metric = names.slice(start, start + METRICS_AT_ONCE);
    const answer = await body(
      http.POST("/series", { body: { metric, query, ...span, every: "all", agg: ["count"] } }),
    );
    span = { ...span, from: String(answer.from), to: String(answer.to) };
    for (const series of answer.series) count += series.count?.[0] ?? 0;
  }
  return { count, from: span.from, to: span.to };
}

/** Exports or deletes the readings of some devices in a range, once they are counted. */
export function ReadingsDialog({
  metrics,
  erase,
  onClose,
}: {
  metrics: string[];
  erase?: boolean;
  onClose: () => void;
}) {
  const [metric, setMetric] = useState(metrics);
  const [search, setSearch] = useState("");
  const [typed, setTyped] = useState(erase ? "" : "*");
  const [query] = useDebouncedValue(typed, 300);
  const [range, setRange] = useState<Range>({ from: "now-24h", tz: LOCAL_ZONE });
  const [format, setFormat] = useState("csv");
  const known =
    api.useQuery("get", "/metrics", { params: { query: { search, limit: 50 } } }).data?.metrics ?? [];
  const counting = useQuery({
    queryKey: ["readings", metric, query, range],
    queryFn: () => countReadings(metric, query, range),
    enabled: !!query.trim(),
    refetchInterval: false,
    gcTime: 0,
  });
  const found = query === typed ? counting.data : undefined;
  async function submit() {
    const scope = { query, from: found?.from ?? "", to: found?.to ?? "" };
    if (erase) return http.DELETE("/history", { params: { query: { ...scope, metric } } });
    const parameters = new URLSearchParams({ ...scope, format });
    for (const name of metric) parameters.append("metric", name);
    download(`${API_ROOT}/history?${parameters}`);
  }
  const verb = erase ? "Delete" : "Export";
  return (
    <FormDialog
      title={`${verb} readings`}
      submit={found ? `${verb} ${counted(found.count, "reading")}` : verb}
      danger={erase}
      done={erase ? "The readings are deleted." : undefined}
      disabled={!found?.count}
      onSubmit={submit}
      onClose={onClose}
    >
      <MultiSelect
        label="Metrics"
        placeholder={metric.length ? undefined : "All metrics"}
        searchable
        onSearchChange={setSearch}
        data={[...new Set([...metric, ...known.map(({ name }) => name)])]}
        value={metric}
        onChange={setMetric}
      />
      <QueryInput
        label="Devices"
        description="A query. * means all of them."
        value={typed}
        onChange={setTyped}
      />
      <Group justify="space-between">
        <RangePicker range={range} onChange={setRange} />
        {!erase && (
          <SegmentedControl aria-label="Format" data={FORMATS} value={format} onChange={setFormat} />
        )}
      </Group>
      <Problem error={counting.error} />
      {erase && (
        <Text size="sm">{!metric.length && "Their events in this range go too. "}This cannot be undone.</Text>
      )}
    </FormDialog>
  );
}
