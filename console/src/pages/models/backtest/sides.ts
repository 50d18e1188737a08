import type { Schemas } from "@/api/client";
import type { Line, Mark } from "@/charts/lines";
import { MINUTE } from "@/format/time";

type Drawing = Schemas["Drawing"];

/** What was tested, and then what it was compared with, if anything. */
export const sidesOf = ({ version, against }: Schemas["Backtest"]) => [
  version ? `Version ${version}` : "Unsaved changes",
  ...(against ? [`version ${against}`] : []),
];

/** An output that stays within an input's range, and fills this much of it, is drawn on that input's axis. */
const SIMILAR_SPAN = 0.1;

/** The inputs, with the outputs and alarms of one side. */
export function chartOf(
  drawing: Drawing,
  device: string,
  against: boolean,
  unitOf: (metric: string) => string | null,
) {
  const traces = drawing.traces
    .filter((trace) => trace.block === null || trace.against === against)
    .map((trace) => ({ ...trace, least: Math.min(...trace.min), most: Math.max(...trace.max) }));
  const lines = traces.map((trace): Line => {
    const like = traces.find(
      ({ block, least, most }) =>
        block === null &&
        trace.least >= least &&
        trace.most <= most &&
        trace.most - trace.least >= SIMILAR_SPAN * (most - least),
    );
    const { name: measured } = trace.block && !unitOf(trace.name) && like ? like : trace;
    return {
      label: trace.device === device ? trace.name : `${trace.name} of ${trace.device}`,
      time: trace.time,
      value: trace.min.map((least, row) => (least + (trace.max[row] as number)) / 2),
      min: trace.min,
      max: trace.max,
      unit: unitOf(trace.name),
      axis: unitOf(measured) ?? measured,
    };
  });
  const marks = drawing.alarms
    .filter((alarm) => alarm.against === against)
    .map(
      (alarm): Mark => ({
        kind: "alarm",
        label: alarm.name,
        time: Date.parse(alarm.raised_at),
        end: Date.parse(alarm.cleared_at ?? drawing.end),
      }),
    );
  return { lines, marks };
}

/** The end of the period, if a device began so late that its readings would be a sliver of the chart. */
export function busyPart({ traces, alarms, start, end }: Drawing): [number, number] | null {
  const [from, to] = [Date.parse(start), Date.parse(end)];
  const first = Math.min(
    ...traces.map(({ time }) => time[0] ?? to),
    ...alarms.map((alarm) => Date.parse(alarm.raised_at)),
  );
  const length = Math.max(to - first, MINUTE);
  return first < to && length < (to - from) / 4 ? [Math.floor(to - 1.1 * length), to] : null;
}
