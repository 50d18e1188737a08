const large = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const usual = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

export function formatNumber(value: number) {
  const size = Math.abs(value);
  if (size >= 1e21 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  return (size >= 10_000 ? large : size >= 1 ? usual : small).format(value);
}

/** "12.3K", for where room is short. */
export const formatCompact = (value: number) =>
  Math.abs(value) < 10_000 ? formatNumber(value) : compact.format(value);

/** A reading of any kind, with its unit. */
export function formatValue(value: number | string | boolean | null | undefined, unit?: string | null) {
  if (value == null) return "–";
  return typeof value === "number" ? `${formatNumber(value)}${unit ? ` ${unit}` : ""}` : String(value);
}

export function formatBytes(bytes: number) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${small.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
