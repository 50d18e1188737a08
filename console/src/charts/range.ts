import { useMemo } from "react";
import { useParameters } from "@/components/address";
import { formatParts, LOCAL_ZONE } from "@/format/time";

/** In the API's words: `now-1h`, `today`, or epoch milliseconds. A range without `to` is live. */
export interface Range {
  from: string;
  to?: string;
  tz: string;
}

export const PRESETS: Record<string, string> = {
  "now-5m": "Last 5 minutes",
  "now-15m": "Last 15 minutes",
  "now-1h": "Last hour",
  "now-6h": "Last 6 hours",
  "now-24h": "Last 24 hours",
  "now-7d": "Last 7 days",
  "now-30d": "Last 30 days",
  "now-365d": "Last 365 days",
  today: "Today",
  week: "This week",
  month: "This month",
  year: "This year",
};

export function describeRange({ from, to, tz }: Range) {
  const moment = (text: string) =>
    /^\d{1,15}$/.test(text)
      ? formatParts(Number(text), tz, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" })
      : text;
  return to ? `${moment(from)} – ${moment(to)}` : (PRESETS[from] ?? `Since ${moment(from)}`);
}

function knownZone(zone = LOCAL_ZONE) {
  try {
    formatParts(0, zone, {});
    return zone;
  } catch {
    return LOCAL_ZONE;
  }
}

/** The page's range, kept in the address. The browser's Back button undoes a zoom. */
export function useRange(defaultFrom = "now-1h", defaultZone?: string | null) {
  const [{ from = defaultFrom, to, tz = defaultZone ?? undefined }, setParameters] = useParameters();
  const range: Range = useMemo(() => ({ from, to, tz: knownZone(tz) }), [from, to, tz]);
  const setRange = (next: Range) =>
    setParameters(
      { from: next.from, to: next.to, ...(next.tz !== range.tz && { tz: next.tz }) },
      { push: true },
    );
  const zoom = (start: number, end: number) => setRange({ ...range, from: String(start), to: String(end) });
  return { range, setRange, zoom };
}
