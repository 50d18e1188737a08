import { useMemo } from "react";
import { useNow } from "@/components/useNow";
import type { Selection } from "@/selection/selection";
import { useMetricInfo } from "./metrics";
import type { Range } from "./range";
import { SeriesFrame } from "./SeriesFrame";
import { type SeriesQuery, stepLength } from "./series";
import { TimeChart, type TimeChartProps } from "./TimeChart";
import { aggregatesFor, linesOf, type Trace } from "./traces";
import { useSeries } from "./useSeries";

const POINTS = 400;

export interface MetricChartProps extends Pick<TimeChartProps, "label" | "marks" | "height" | "onZoom"> {
  traces: Trace[];
  selection: Selection;
  range: Range;
  /** `device`, `group`, `type` or `attributes.NAME`: a line for each value. By default, one for all devices. */
  by?: string | null;
  every?: string;
  /** Shades the span from minimum to maximum around averages. */
  bands?: boolean;
}

export function chartQuery({
  traces,
  selection,
  range,
  by,
  every = "auto",
  bands = true,
}: Omit<MetricChartProps, "label">): SeriesQuery {
  const metric = [...new Set(traces.map((trace) => trace.metric))];
  return {
    metric,
    selection,
    ...range,
    by: by ?? "none",
    every,
    points: POINTS,
    agg: every === "raw" ? [] : aggregatesFor(traces, bands),
  };
}

/** A chart that fetches its own readings, and stays live while its range has no end. */
export function MetricChart(props: MetricChartProps) {
  const { label, traces, range, marks, height = 240, bands = true, onZoom } = props;
  const state = useSeries(chartQuery(props));
  const { answer } = state;
  const info = useMetricInfo();
  const now = useNow();
  const lines = useMemo(
    () => (answer ? linesOf(answer, traces, info, bands) : []),
    [answer, traces, info, bands],
  );
  return (
    <SeriesFrame state={state} height={height}>
      <TimeChart
        label={label}
        lines={lines}
        from={answer?.from}
        to={answer?.to ?? now}
        step={stepLength(answer?.every ?? "")}
        zone={range.tz}
        marks={marks}
        height="100%"
        onZoom={onZoom}
      />
    </SeriesFrame>
  );
}
