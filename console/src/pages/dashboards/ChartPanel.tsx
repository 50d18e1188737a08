import { Stack, Text } from "@mantine/core";
import { useMarks } from "@/charts/marks";
import { useMetricInfo } from "@/charts/metrics";
import { usePrevious } from "@/charts/previous";
import { SeriesFrame } from "@/charts/SeriesFrame";
import { stepLength } from "@/charts/series";
import { TimeChart } from "@/charts/TimeChart";
import { linesOf } from "@/charts/traces";
import { useSeries } from "@/charts/useSeries";
import { useNow } from "@/components/useNow";
import { type PanelProps, panelQuery } from "./panelQuery";

export function ChartPanel({ panel, view }: PanelProps) {
  const query = panelQuery(panel, view);
  const state = useSeries(query);
  const { answer } = state;
  const previous = usePrevious(query, view.range, panel.compare && !state.loading ? answer : undefined);
  const marks = useMarks(query.selection ?? {}, view.range, panel.marks);
  const info = useMetricInfo();
  const now = useNow();

  const lines = answer ? linesOf(answer, panel.traces, info, panel.bands) : [];
  const earlier = (previous ? linesOf(previous, panel.traces, info, false) : []).flatMap((line) => {
    const place = lines.findIndex((current) => current.label === line.label);
    return place < 0
      ? []
      : {
          ...line,
          label: `${line.label}, before`,
          color: lines[place]?.color ?? place,
          faint: true,
          shape: "line" as const,
        };
  });
  const isCut = new Set(answer?.series.map((series) => series.label)).size === query.top;
  return (
    <SeriesFrame state={state} height="100%">
      <Stack gap={0} h="100%">
        <TimeChart
          label={panel.title}
          lines={[...lines, ...earlier]}
          from={answer?.from}
          to={answer?.to ?? now}
          step={stepLength(answer?.every ?? "")}
          zone={view.range.tz}
          marks={marks}
          height="100%"
          onZoom={view.zoom}
        />
        {isCut && (
          <Text size="xs" c="dimmed">
            Only the {panel.top} {panel.order} are drawn.
          </Text>
        )}
      </Stack>
    </SeriesFrame>
  );
}
