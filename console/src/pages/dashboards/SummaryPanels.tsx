/** Panels that show one number for the whole range: a tile, a table, and a ranking. */

import { Box, Group, Progress, Stack, Text } from "@mantine/core";
import { useMetricInfo } from "@/charts/metrics";
import { usePrevious } from "@/charts/previous";
import { SeriesFrame } from "@/charts/SeriesFrame";
import type { Answer } from "@/charts/series";
import { describeTrace, type Trace } from "@/charts/traces";
import { useSeries } from "@/charts/useSeries";
import { DataTable } from "@/components/DataTable";
import { DeviceLink } from "@/components/links";
import { columnFormat, formatNumber, formatValue } from "@/format/numbers";
import { fieldLabel } from "@/selection/fields";
import classes from "./Dashboard.module.css";
import type { Panel } from "./design";
import { type PanelProps, panelQuery, splitOf } from "./panelQuery";

function totalOf(answer: Answer | undefined, { metric, agg = "avg" }: Trace, label: string | null = null) {
  return answer?.series.find((series) => series.metric === metric && series.label === label)?.[agg]?.[0];
}

function rankedLabels(answer: Answer | undefined, panel: Panel) {
  const sign = panel.order === "highest" ? -1 : 1;
  const labels = [...new Set(answer?.series.map((series) => series.label ?? ""))];
  const ranks = new Map(
    labels.map((label) => [
      label,
      sign * (totalOf(answer, panel.traces[0] as Trace, label) ?? sign * Infinity),
    ]),
  );
  return labels.sort((a, b) => (ranks.get(a) as number) - (ranks.get(b) as number));
}

const RowName = ({ panel, label }: { panel: Panel; label: string }) =>
  splitOf(panel) === "device" ? <DeviceLink name={label} /> : label || "(none)";

function describeChange(now?: number | null, before?: number | null) {
  if (now == null || before == null) return "No earlier readings to compare with";
  const change = now - before;
  const size =
    before > 0 ? `${Math.abs((100 * change) / before).toFixed(1)}%` : formatNumber(Math.abs(change));
  return change ? `${change > 0 ? "▲" : "▼"} ${size} on the period before` : "Same as the period before";
}

export function ValuePanel({ panel, view }: PanelProps) {
  const query = panelQuery(panel, view);
  const state = useSeries(query);
  const previous = usePrevious(query, view.range, panel.compare && !state.loading ? state.answer : undefined);
  const info = useMetricInfo();
  return (
    <SeriesFrame state={state} height="100%">
      <Group h="100%" gap="xl" className={classes.tiles}>
        {panel.traces.map((trace, place) => {
          const [{ label, unit }, value] = [describeTrace(trace, info), totalOf(state.answer, trace)];
          return (
            <div key={place}>
              {panel.traces.length > 1 && (
                <Text size="xs" c="dimmed">
                  {label}
                </Text>
              )}
              <div className={classes.value}>
                {formatValue(value)} <small>{unit}</small>
              </div>
              {previous && (
                <Text size="xs" c="dimmed">
                  {describeChange(value, totalOf(previous, trace))}
                </Text>
              )}
            </div>
          );
        })}
      </Group>
    </SeriesFrame>
  );
}

export function TablePanel({ panel, view }: PanelProps) {
  const state = useSeries(panelQuery(panel, view));
  const info = useMetricInfo();
  const rows = rankedLabels(state.answer, panel);
  const columns = panel.traces.map((trace) => {
    const format = columnFormat(rows.map((row) => totalOf(state.answer, trace, row)));
    const { label, unit } = describeTrace(trace, info);
    return {
      title: unit ? `${label} (${unit})` : label,
      right: true,
      cell: (row: string) => format(totalOf(state.answer, trace, row)),
    };
  });
  return (
    <SeriesFrame state={state} height="100%">
      <div className={classes.table}>
        <DataTable
          label={panel.title}
          rows={rows}
          rowKey={(row) => row}
          columns={[
            { title: fieldLabel(splitOf(panel) ?? ""), cell: (row) => <RowName panel={panel} label={row} /> },
            ...columns,
          ]}
        />
      </div>
    </SeriesFrame>
  );
}

export function TopPanel({ panel, view }: PanelProps) {
  const state = useSeries(panelQuery(panel, view));
  const trace = panel.traces[0] as Trace;
  const { unit } = describeTrace(trace, useMetricInfo());
  const rows = rankedLabels(state.answer, panel).map((label) => ({
    label,
    value: totalOf(state.answer, trace, label),
  }));
  const format = columnFormat(
    rows.map((row) => row.value),
    unit,
  );
  const most = Math.max(...rows.map((row) => Math.abs(row.value ?? 0))) || 1;
  return (
    <SeriesFrame state={state} height="100%">
      <Stack
        component="ol"
        aria-label={panel.title}
        tabIndex={0}
        gap={10}
        m={0}
        p={0}
        h="100%"
        style={{ overflowY: "auto" }}
      >
        {rows.map(({ label, value }) => (
          <Box component="li" key={label} display="block">
            <Group justify="space-between" wrap="nowrap" mb={3} fz="sm">
              <Text component="div" size="sm" truncate>
                <RowName panel={panel} label={label} />
              </Text>
              <Box flex="none" className="numeric">
                {format(value)}
              </Box>
            </Group>
            <Progress.Root size={4}>
              <Progress.Section withAria={false} value={(100 * Math.abs(value ?? 0)) / most} color="blue.5" />
            </Progress.Root>
          </Box>
        ))}
      </Stack>
    </SeriesFrame>
  );
}
