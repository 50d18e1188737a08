const large = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const usual = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const fixed = new Intl.NumberFormat(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const small = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });

export function formatNumber(value: number) {
  const size = Math.abs(value);
  if (size >= 1e21 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  return (size >= 10_000 ? large : size >= 1 ? usual : small).format(value);
}

/** Writes the numbers of one column with the same count of decimals, so that they line up. */
export function columnFormat(values: (number | null | undefined)[], unit?: string | null) {
  const sizes = values.flatMap((value) => (value ? Math.abs(value) : []));
  const aligns = sizes.some((size) => size % 1) && sizes.every((size) => size >= 1 && size < 10_000);
  return (value: number | null | undefined) => formatValue(value, unit, aligns ? fixed.format : formatNumber);
}

/** "12.3k", for where room is short. The prefixes are SI's: some locales write a million as "m". */
export function formatCompact(value: number) {
  const power = Math.floor(Math.log10(Math.abs(value)) / 3);
  const prefix = Math.abs(value) >= 10_000 && "kMGTP"[power - 1];
  return prefix ? small.format(value / 1000 ** power) + prefix : formatNumber(value);
}

/** A reading of any kind, with its unit. */
export function formatValue(
  value: number | string | boolean | null | undefined,
  unit?: string | null,
  format = formatNumber,
) {
  if (value == null) return "–";
  return typeof value === "number" ? `${format(value)}${unit ? ` ${unit}` : ""}` : String(value);
}

export function formatBytes(bytes: number) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${small.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
