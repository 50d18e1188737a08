import type { Schemas } from "@/api/client";
import { DAY, HOUR, MINUTE, SECOND } from "@/format/time";

export type Series = Schemas["Series"];
export type SeriesQuery = Schemas["SeriesQuery"];
export type Answer = Schemas["SeriesAnswer"];
export type Aggregate = NonNullable<SeriesQuery["agg"]>[number];

const UNITS: Record<string, number> = {
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
  d: DAY,
  w: 7 * DAY,
  mo: 31 * DAY,
  y: 366 * DAY,
};

/** The longest that a step such as `5m` or `1mo` lasts, in milliseconds. Zero for `raw` and `all`. */
export function stepLength(every: string) {
  const [, count, unit = ""] = /^([\d.]+)([a-z]+)$/.exec(every) ?? [];
  return Number(count ?? 0) * (UNITS[unit] ?? 0);
}

export const seriesKey = (series: Series) => JSON.stringify([series.metric, series.label]);

type Columns = Record<string, unknown[]>;

function mergeSeries(old: Series | undefined, fresh: Series | undefined, expired: (time: number) => boolean) {
  const replaced = new Set(fresh?.time);
  const rows = [
    ...(old?.time ?? [])
      .map((time, row) => ({ time, row, from: old }))
      .filter(({ time }) => !replaced.has(time)),
    ...(fresh?.time ?? []).map((time, row) => ({ time, row, from: fresh })),
  ]
    .filter(({ time }) => !expired(time))
    .sort((a, b) => a.time - b.time);
  const merged: Record<string, unknown> = { ...old, ...fresh };
  for (const [name, column] of Object.entries(merged)) {
    if (Array.isArray(column))
      merged[name] = rows.map(({ from, row }) => (from as unknown as Columns)[name]?.[row] ?? null);
  }
  return merged as Series;
}

/** `answer` with the buckets of a live update put in, and those that have left the range taken out. */
export function applyUpdate(answer: Answer, update: Answer): Answer {
  const [before, changed] = [answer, update].map(
    (each) => new Map(each.series.map((series) => [seriesKey(series), series])),
  ) as [Map<string, Series>, Map<string, Series>];
  const [start, step] = [update.from ?? -Infinity, stepLength(update.every)];
  const expired = (time: number) => update.every !== "all" && time < start && time + step <= start;
  const series = [...new Set([...before.keys(), ...changed.keys()])].map((key) =>
    mergeSeries(
      update.every === "all" && changed.has(key) ? undefined : before.get(key),
      changed.get(key),
      expired,
    ),
  );
  return { ...update, series: series.filter((each) => each.time.length) };
}
