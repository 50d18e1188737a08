export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const zoneNames = (chosen?: string | null) => [
  ...new Set([chosen ?? LOCAL_ZONE, LOCAL_ZONE, "UTC", ...Intl.supportedValuesOf("timeZone")]),
];

// Making a format takes a hundred times as long as using one.
const formats = new Map<string, Intl.DateTimeFormat>();

function format(options: Intl.DateTimeFormatOptions, locale?: string) {
  const key = JSON.stringify([options, locale]);
  const made = formats.get(key) ?? new Intl.DateTimeFormat(locale, { hourCycle: "h23", ...options });
  formats.set(key, made);
  return made;
}

export const formatParts = (time: number, zone: string, parts: Intl.DateTimeFormatOptions) =>
  format({ ...parts, timeZone: zone }).format(time);

export const formatTime = (time: string | number, zone = LOCAL_ZONE) =>
  formatParts(new Date(time).getTime(), zone, { dateStyle: "medium", timeStyle: "medium" });

/** What a clock in `zone` shows at `time`, as `2026-03-04T05:06:07`. */
export const wallClock = (time: number, zone: string) =>
  format({ dateStyle: "short", timeStyle: "medium", timeZone: zone }, "sv-SE").format(time).replace(" ", "T");

/** The instant at which a clock in `zone` shows `clock`. */
export function fromWallClock(clock: string, zone: string) {
  const asUtc = Date.parse(`${clock}Z`);
  const offsetAt = (time: number) => Date.parse(`${wallClock(time, zone)}Z`) - time;
  return asUtc - offsetAt(asUtc - offsetAt(asUtc));
}

/** "45 s", "5 min", "1.5 h", "3 d". */
export function formatDuration(seconds: number) {
  const [size, unit] =
    seconds >= 172_800 || seconds === 86_400
      ? [86_400, "d"]
      : seconds >= 3600
        ? [3600, "h"]
        : seconds >= 60
          ? [60, "min"]
          : [1, "s"];
  const amount = seconds / size;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
}

const YEAR_SECONDS = 365.25 * 86_400;

export function formatAgo(time: string | number, now = Date.now()) {
  const seconds = (now - new Date(time).getTime()) / SECOND;
  if (Math.abs(seconds) < 5) return "just now";
  const years = Math.abs(seconds) / YEAR_SECONDS;
  const span =
    years >= 2 ? `${Math.round(years)} years` : formatDuration(Math.abs(seconds)).replace(/\.\d/, "");
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}
