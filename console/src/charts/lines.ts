type Values = (number | null)[];

export interface Line {
  label: string;
  /** Epoch milliseconds, rising. */
  time: number[];
  value: Values;
  /** With `max`, a band around the line. */
  min?: Values | null;
  max?: Values | null;
  unit?: string | null;
  /** The title of its Y axis. Lines with the same one share it. By default, the unit. */
  axis?: string;
  /** A place in the palette. By default, the line's own place in the chart. */
  color?: number;
  shape?: "line" | "area" | "bars" | "steps";
  dashed?: boolean;
  /** Drawn lightly, as something to compare with. */
  faint?: boolean;
  /** Never drawn with gaps: for a count that only has points where it changes. */
  continuous?: boolean;
}

/** Something that happened, shown on the time axis. */
export interface Mark {
  time: number;
  /** Shades the span up to here. */
  end?: number;
  label: string;
  kind: "alarm" | "update";
}

export const axisOf = (line: Line) => line.axis ?? line.unit ?? "";

/** A pause is a gap when it is this many times as long as the usual ones on both sides of it. */
const GAP_FACTOR = 2.5;
const NEIGHBOURS = 5;

const median = (values: number[]) => values.sort((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;

/**
 * The rows after which readings are missing. Empty buckets alone do not tell: a device that reports each minute
 * leaves most five-second buckets empty.
 */
export function findGaps(time: number[], step: number) {
  const pauses = time.slice(1).map((next, row) => next - (time[row] as number));
  const gaps = new Set<number>();
  pauses.forEach((pause, row) => {
    if (pause <= 1.5 * step) return;
    const usual = Math.max(
      median(pauses.slice(Math.max(0, row - NEIGHBOURS), row)),
      median(pauses.slice(row + 1, row + 1 + NEIGHBOURS)),
    );
    if (usual && pause > GAP_FACTOR * usual) gaps.add(row);
  });
  return gaps;
}

/** A line's columns, time first, with a null in each gap. */
export function columnsOf(line: Line, step: number): [number[], ...Values[]] {
  const values = line.min && line.max ? [line.value, line.max, line.min] : [line.value];
  const gaps = line.continuous || line.shape === "bars" ? new Set() : findGaps(line.time, step);
  if (!gaps.size) return [line.time, ...values];
  return [
    line.time.flatMap((time, row) => (gaps.has(row) ? [time, time + (step || 0.001)] : time)),
    ...values.map((column) => column.flatMap((value, row) => (gaps.has(row) ? [value, null] : value))),
  ];
}
