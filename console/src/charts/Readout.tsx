import { formatNumber, formatValue } from "@/format/numbers";
import { formatTime } from "@/format/time";
import type { Line, Mark } from "./lines";
import { lineColor, PALETTES, type Scheme } from "./palette";
import classes from "./TimeChart.module.css";

export interface Cursor {
  time: number;
  perPixel: number;
  left: number;
  width: number;
}

const MOST_LINES = 10;
const MOST_MARKS = 3;
const POINT_REACH_PIXELS = 40;
const MARK_REACH_PIXELS = 6;

function nearestRow(times: number[], time: number) {
  return times.reduce(
    (best, each, row) => (Math.abs(each - time) < Math.abs((times[best] as number) - time) ? row : best),
    0,
  );
}

interface ReadoutProps {
  cursor: Cursor;
  lines: Line[];
  marks: Mark[];
  step: number;
  zone: string;
  scheme: Scheme;
}

/** The values and marks under the cursor. */
export function Readout({ cursor, lines, marks, step, zone, scheme }: ReadoutProps) {
  const distance = (time: number) => Math.abs(time - cursor.time);
  const points = lines
    .map((line) => {
      const row = nearestRow(line.time, cursor.time - (line.shape === "bars" ? step / 2 : 0));
      return { line, row, time: line.time[row] ?? Infinity };
    })
    .filter(({ time }) => distance(time) <= Math.max(step, POINT_REACH_PIXELS * cursor.perPixel));
  const near = marks.filter((mark) => distance(mark.time) <= MARK_REACH_PIXELS * cursor.perPixel);
  const time =
    points[
      nearestRow(
        points.map((point) => point.time),
        cursor.time,
      )
    ]?.time ?? cursor.time;
  const unlisted = Math.max(0, points.length - MOST_LINES) + Math.max(0, near.length - MOST_MARKS);
  const side =
    cursor.left < cursor.width / 2 ? { left: cursor.left + 12 } : { right: cursor.width - cursor.left + 12 };
  return (
    <div className={classes.readout} style={side} role="status">
      <b>{formatTime(time, zone)}</b>
      {points.slice(0, MOST_LINES).map(({ line, row }, place) => {
        const [min, max] = [line.min?.[row], line.max?.[row]];
        return (
          <div key={place}>
            <span
              className={classes.swatch}
              data-dashed={line.dashed}
              data-faint={line.faint}
              style={{ color: lineColor(line.color ?? 0, scheme) }}
            />
            <span className={classes.name}>{line.label}</span>
            {min != null && max != null && min < max && (
              <small>
                {formatNumber(min)}–{formatNumber(max)}
              </small>
            )}
            <b>{formatValue(line.value[row], line.unit)}</b>
          </div>
        );
      })}
      {near.slice(0, MOST_MARKS).map((mark, place) => (
        <div key={place}>
          <span style={{ color: PALETTES[scheme][mark.kind] }}>▲</span>
          <span className={classes.name}>{mark.label}</span>
        </div>
      ))}
      {unlisted > 0 && <small>and {unlisted} more</small>}
    </div>
  );
}
