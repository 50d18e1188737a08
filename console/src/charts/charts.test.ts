import { describe, expect, test, vi } from "vitest";
import { DAY, fromWallClock, HOUR, MINUTE, wallClock } from "@/format/time";
import { columnsOf, findGaps } from "./lines";
import { aligned } from "./plotOptions";
import { previousPeriod } from "./previous";
import { type Answer, applyUpdate, type Series } from "./series";
import { linesOf } from "./traces";

vi.mock("./useSeries", () => ({}));

const series = (metric: string, label: string | null, points: Record<number, number>) =>
  ({ metric, label, time: Object.keys(points).map(Number), avg: Object.values(points) }) as Series;
const answer = (from: number, ...all: Series[]): Answer => ({ from, to: null, every: "1s", series: all });

describe("gaps", () => {
  test("a silence is a gap", () => {
    expect([...findGaps([0, 1, 2, 3, 20, 21, 22], 1)]).toEqual([3]);
  });
  test("a lone reading has a gap on both sides", () => {
    expect([...findGaps([0, 1, 2, 3, 20, 40, 41, 42, 43], 1)]).toEqual([3, 4]);
  });
  test("a device that reports less often than the buckets are long has none, even when it speeds up", () => {
    expect(findGaps([0, 60, 120, 180, 240, 245, 250, 255, 260], 5).size).toBe(0);
  });
  test("a gap stays open where another line has points", () => {
    const line = (time: number[]) => ({ label: "", time, value: time });
    const [, broken] = aligned([line([0, 1, 2, 50]), line([0, 20, 40, 60])], 1);
    expect(broken).toEqual([0, 1, 2, null, null, null, 50, undefined]);
  });
  test("the line and its band both break", () => {
    const values = [1, 2, 3, 4];
    const broken = [1, 2, 3, null, 4];
    expect(columnsOf({ label: "", time: [0, 1, 2, 50], value: values, min: values, max: values }, 1)).toEqual(
      [[0, 1, 2, 3, 50], broken, broken, broken],
    );
  });
});

describe("live updates", () => {
  test("replace the open bucket, add late and new ones in order, and drop those that left the range", () => {
    const before = answer(0, series("t", "a", { 0: 1, 1000: 2, 4000: 5 }));
    const update = answer(1500, series("t", "a", { 2000: 3, 4000: 6 }), series("t", "b", { 4000: 9 }));
    expect(applyUpdate(before, update).series).toEqual([
      series("t", "a", { 1000: 2, 2000: 3, 4000: 6 }),
      series("t", "b", { 4000: 9 }),
    ]);
  });
  test("replace a total over the whole range", () => {
    const [before, update] = [
      answer(0, series("t", null, { 0: 1 })),
      answer(900, series("t", null, { 900: 2 })),
    ];
    expect(applyUpdate({ ...before, every: "all" }, { ...update, every: "all" }).series).toEqual(
      update.series,
    );
  });
});

describe("lines", () => {
  const info = (metric: string) => ({ label: metric, unit: metric === "speed" ? "rpm" : "°C" });
  const all = answer(
    0,
    ...["speed", "inner", "outer"].flatMap((metric) =>
      ["b", "a"].map((label) => series(metric, label, { 0: 1 })),
    ),
  );
  test("share an axis when they share a unit", () => {
    const lines = linesOf(all, [{ metric: "speed" }, { metric: "inner" }, { metric: "outer" }], info, false);
    expect([...new Set(lines.map((line) => line.axis))]).toEqual(["speed (rpm)", "°C"]);
  });
  test("of one category have one colour, whatever its rank", () => {
    const lines = linesOf(all, [{ metric: "speed" }, { metric: "inner" }], info, false);
    expect(lines.map((line) => [line.label, line.color])).toEqual([
      ["speed · a", 0],
      ["speed · b", 1],
      ["inner · a", 0],
      ["inner · b", 1],
    ]);
  });
});

describe("time zones", () => {
  const tz = "Europe/Berlin";
  test("a wall clock reads back, around a change of the clocks", () => {
    const change = Date.parse("2026-03-29T01:00Z");
    for (let time = change - DAY; time < change + DAY; time += 30 * MINUTE)
      expect(fromWallClock(wallClock(time, tz), tz)).toBe(time);
  });
  test("today so far is compared with as much of a short yesterday", () => {
    const start = fromWallClock("2026-03-30T00:00", tz);
    expect(previousPeriod({ from: "today", tz }, start, start + HOUR)).toEqual({
      from: start - 23 * HOUR,
      to: start - 22 * HOUR,
      shift: 23 * HOUR,
    });
  });
  test("the end of March is compared with February, and no more", () => {
    const start = fromWallClock("2026-03-01T00:00", tz);
    expect(previousPeriod({ from: "month", tz }, start, start + 30 * DAY)).toMatchObject({
      from: start - 28 * DAY,
      to: start,
    });
  });
});
