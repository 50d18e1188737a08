import type { Line } from "./lines";
import type { Aggregate, Answer, Series } from "./series";

/** How one metric is drawn. It makes a line for each series of that metric. */
export interface Trace {
  metric: string;
  /** By default `avg`. */
  agg?: Aggregate;
  label?: string | null;
  unit?: string | null;
  /** Traces with the same number share a Y axis. By default those with the same unit do. */
  axis?: number | null;
  shape?: Line["shape"];
}

export type MetricInfo = (metric: string) => { label: string; unit: string | null };

export const AGGREGATES: Record<Aggregate, string> = {
  avg: "Average",
  min: "Minimum",
  max: "Maximum",
  sum: "Sum",
  count: "Count",
  first: "First",
  last: "Last",
  increase: "Increase",
};

export function aggregatesFor(traces: Trace[], bands: boolean): Aggregate[] {
  return [
    ...new Set(
      traces.flatMap<Aggregate>(({ agg = "avg" }) => (bands && agg === "avg" ? [agg, "min", "max"] : agg)),
    ),
  ];
}

export function describeTrace({ metric, agg = "avg", label, unit }: Trace, info: MetricInfo) {
  const known = info(metric);
  return {
    label: label || (agg === "avg" ? known.label : `${known.label}, ${AGGREGATES[agg].toLowerCase()}`),
    unit: unit || (agg === "count" ? null : known.unit),
  };
}

/** Devices that lack the field they are split by come under an empty label. */
export const seriesName = (series: Series) => (series.label === "" ? "(none)" : series.label);

const numbersOf = (series: Series, agg: Aggregate) =>
  series.value?.map((value) => (typeof value === "string" ? null : Number(value))) ?? series[agg] ?? [];

export function linesOf(answer: Answer, traces: Trace[], info: MetricInfo, bands: boolean): Line[] {
  const described = traces.map((trace) => {
    const { label, unit } = describeTrace(trace, info);
    return {
      ...trace,
      label,
      unit,
      axis:
        trace.axis ??
        unit ??
        `${trace.metric} ${trace.agg === "increase" || trace.agg === "count" || trace.agg === "sum" ? trace.agg : ""}`,
    };
  });
  // In order of name, not of rank, so that a line keeps its colour while the ranks change.
  const labels = [...new Set(answer.series.map((series) => series.label))].sort();
  const split = labels.length > 1;
  const sorted = answer.series.toSorted((a, b) => labels.indexOf(a.label) - labels.indexOf(b.label));
  return described.flatMap(({ metric, agg = "avg", label, unit, axis, shape }, place) => {
    const sharing = described.filter((other) => other.axis === axis);
    const units = [...new Set(sharing.map((other) => other.unit).filter(Boolean))].join(", ");
    const names = sharing.map((other) => other.label).join(", ");
    const title =
      described.length === sharing.length || (sharing.length > 1 && units && typeof axis !== "number")
        ? units
        : units
          ? `${names} (${units})`
          : names;
    return sorted
      .filter((series) => series.metric === metric)
      .map((series) => ({
        label: !split
          ? label
          : traces.length > 1
            ? `${label} · ${seriesName(series)}`
            : (seriesName(series) ?? label),
        time: series.time,
        value: numbersOf(series, agg),
        unit,
        axis: title,
        shape,
        ...(split && traces.length === 2 && { color: labels.indexOf(series.label), dashed: place === 1 }),
        ...(bands && agg === "avg" && shape !== "bars" && { min: series.min, max: series.max }),
      }));
  });
}
