import uPlot from "uplot";
import { formatCompact } from "@/format/numbers";
import { DAY, formatParts, LOCAL_ZONE, MINUTE, wallClock } from "@/format/time";
import { axisOf, columnsOf, type Line, type Mark } from "./lines";
import { lineColor, PALETTES, type Scheme } from "./palette";

const FONT = "11px Inter, system-ui, sans-serif";
const CHARACTER_WIDTH = 6.5;

/** All of a line that is not data. The plot is made anew when any of it changes. */
export const lookOf = (line: Line, place: number) => ({
  axis: axisOf(line),
  color: line.color ?? place,
  shape: line.shape ?? "line",
  dashed: !!line.dashed,
  faint: !!line.faint,
  band: !!(line.min && line.max),
});
export type Look = ReturnType<typeof lookOf>;

/** Makes a gap run on past the times at which only other lines have points. */
const EXPAND_NULLS = 2;

/** All the lines on one list of times. */
export function aligned(lines: Line[], step: number): uPlot.AlignedData {
  const tables = lines.map((line) => columnsOf(line, step));
  return tables.length
    ? uPlot.join(
        tables,
        tables.map((columns) => columns.map(() => EXPAND_NULLS)),
      )
    : [[]];
}

function timeLabel(time: number, interval: number, zone: string) {
  const clock = wallClock(time, zone);
  if (interval >= 28 * DAY)
    return formatParts(time, zone, clock.slice(5, 7) === "01" ? { year: "numeric" } : { month: "short" });
  if (interval >= DAY || clock.endsWith("00:00:00"))
    return formatParts(time, zone, { month: "short", day: "numeric" });
  return interval >= MINUTE
    ? clock.slice(11, 16)
    : clock.slice(11) + (interval < 1000 ? ((time % 1000) / 1000).toFixed(3).slice(1) : "");
}

const exact = new Intl.NumberFormat(undefined, { maximumFractionDigits: 12 });

/** Short labels, unless they would round: those of a large counter that hardly moves would all be the same. */
function valueLabels(ticks: number[]) {
  const short = ticks.every((tick) => Number(tick.toPrecision(3)) === Number(tick.toPrecision(12)));
  return ticks.map((tick) => (short ? formatCompact(tick) : exact.format(tick)));
}

/** The points that no line reaches, because there is a gap or an end on both sides. */
function lonePoints(plot: uPlot, series: number) {
  const values = plot.data[series] ?? [];
  const rows = [...values.keys()].filter((row) => values[row] !== undefined);
  const isEmpty = (place: number) => values[rows[place] ?? -1] == null;
  return rows.filter((_, place) => !isEmpty(place) && isEmpty(place - 1) && isEmpty(place + 1));
}

function barsAmong(look: Look, looks: Look[]) {
  const bars = looks.filter((each) => each.shape === "bars");
  if (bars.length === 1) return uPlot.paths.bars?.({ size: [0.8, 48], align: 1 });
  const narrowest = ({ data: [time] }: uPlot) =>
    Array.from(time).reduce((least, each, row) => Math.min(least, each - (time[row - 1] ?? -Infinity)), DAY);
  const width = (plot: uPlot) => (0.8 * narrowest(plot)) / bars.length;
  return uPlot.paths.bars?.({
    disp: {
      x0: {
        unit: 1,
        values: (plot) => {
          const shift = width(plot) * bars.indexOf(look);
          return Array.from(plot.data[0], (time) => time + shift);
        },
      },
      size: { unit: 1, values: (plot) => [width(plot)] },
    },
  });
}

export function plotOptions(looks: Look[], zone: string, scheme: Scheme) {
  const palette = PALETTES[scheme];
  const series: uPlot.Series[] = [{}];
  const bands: uPlot.Band[] = [];
  for (const look of looks) {
    const [stroke, scale] = [lineColor(look.color, scheme), `y${look.axis}`];
    series.push({
      scale,
      stroke: look.faint ? `${stroke}60` : stroke,
      width: look.shape === "bars" ? 0 : 1.5,
      dash: look.dashed ? [4 * uPlot.pxRatio, 3 * uPlot.pxRatio] : undefined,
      fill: { bars: `${stroke}c0`, area: `${stroke}22`, line: undefined, steps: undefined }[look.shape],
      ...(look.shape === "bars" && { paths: barsAmong(look, looks) }),
      ...(look.shape === "steps" && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
      points: {
        show: look.shape !== "bars",
        filter: look.shape === "bars" ? null : lonePoints,
        size: 4,
        fill: stroke,
      },
    });
    if (look.band) {
      bands.push({
        series: [series.length, series.length + 1],
        fill: stroke + (looks.length > 2 ? "14" : "24"),
      });
      series.push(...[0, 1].map(() => ({ scale, stroke: "transparent", width: 0, points: { show: false } })));
    }
  }
  const titles = [...new Set(looks.map((look) => look.axis))];
  const common = {
    font: FONT,
    stroke: palette.text,
    ticks: { show: false },
    grid: { stroke: palette.grid, width: 1 },
  };
  const axes: uPlot.Axis[] = [
    {
      ...common,
      size: 26,
      space: 76,
      values: (_, ticks, _axis, _space, interval) => ticks.map((tick) => timeLabel(tick, interval, zone)),
    },
    ...titles.map(
      (title, place): uPlot.Axis => ({
        ...common,
        scale: `y${title}`,
        side: place % 2 ? 1 : 3,
        space: 34,
        grid: { ...common.grid, show: place === 0 },
        ...(title && { label: title, labelFont: FONT, labelSize: 16 }),
        values: (_, ticks) => valueLabels(ticks),
        size: (_, labels) =>
          12 + CHARACTER_WIDTH * Math.max(2, ...(labels ?? []).map((label) => label.length)),
      }),
    ),
  ];
  const fromZero = looks.filter((look) => look.shape === "bars" || look.shape === "area");
  const zeroRange: uPlot.Range.Function = (_, min, max) =>
    uPlot.rangeNum(Math.min(0, min), Math.max(0, max), 0.1, true);
  return {
    ms: 1,
    series,
    bands,
    axes,
    legend: { show: false },
    padding: [8, titles.length > 1 ? 0 : 16, 0, 0],
    scales: Object.fromEntries(fromZero.map((look) => [`y${look.axis}`, { range: zeroRange }])),
    ...(zone !== LOCAL_ZONE && { tzDate: (time: number) => uPlot.tzDate(new Date(time), zone) }),
  } satisfies Partial<uPlot.Options>;
}

export function drawMarks(plot: uPlot, marks: Mark[], scheme: Scheme) {
  const { ctx, bbox } = plot;
  const [bottom, size] = [bbox.top + bbox.height, 5 * uPlot.pxRatio];
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const mark of marks) {
    const [x, color] = [Math.round(plot.valToPos(mark.time, "x", true)), PALETTES[scheme][mark.kind]];
    ctx.fillStyle = `${color}18`;
    if (mark.end) ctx.fillRect(x, bbox.top, plot.valToPos(mark.end, "x", true) - x, bbox.height);
    ctx.fillStyle = `${color}55`;
    ctx.fillRect(x, bbox.top, uPlot.pxRatio, bbox.height);
    ctx.fillStyle = color;
    ctx.fill(new Path2D(`M${x - size} ${bottom}h${2 * size}l${-size} ${-1.5 * size}z`));
  }
  ctx.restore();
}
