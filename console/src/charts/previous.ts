import { fromWallClock, wallClock } from "@/format/time";
import type { Range } from "./range";
import { type Answer, type SeriesQuery, stepLength } from "./series";
import { useSeries } from "./useSeries";

/** How far a live range moves before its previous period is asked for again. */
const REFRESH_MS = 10_000;

const BACK: Record<string, (date: Date) => void> = {
  today: (date) => date.setUTCDate(date.getUTCDate() - 1),
  week: (date) => date.setUTCDate(date.getUTCDate() - 7),
  month: (date) => date.setUTCMonth(date.getUTCMonth() - 1),
  year: (date) => date.setUTCFullYear(date.getUTCFullYear() - 1),
};

/** The period before one that runs from `start` to `end`. Today so far is compared with as much of yesterday. */
export function previousPeriod(range: Range, start: number, end: number) {
  const back = BACK[range.from];
  if (back) {
    const date = new Date(`${wallClock(start, range.tz)}Z`);
    back(date);
    const from = fromWallClock(date.toISOString().slice(0, 19), range.tz);
    return { from, to: Math.min(start, from + Math.max(0, end - start)), shift: start - from };
  }
  const shift = (!range.to && stepLength(range.from.replace("now-", ""))) || end - start;
  return { from: end - 2 * shift, to: end - shift, shift };
}

/** The answer to the same query for the period before, moved onto this one's times. */
export function usePrevious(
  query: SeriesQuery,
  range: Range,
  answer: Answer | undefined,
): Answer | undefined {
  const period =
    answer?.from != null &&
    previousPeriod(range, answer.from, answer.to ?? Math.floor(Date.now() / REFRESH_MS) * REFRESH_MS);
  const state = useSeries(
    period ? { ...query, from: String(period.from), to: String(period.to), every: answer.every } : null,
  );
  if (!period || !state.answer) return undefined;
  const series = state.answer.series.map((each) => ({
    ...each,
    time: each.time.map((time) => time + period.shift),
  }));
  return { ...state.answer, series };
}
