const UNITS = { d: 86_400, h: 3600, m: 60 };

/** A duration for a form, as the server reads it back: "1h30m". Text that is being typed stays as it is. */
export function exactDuration(seconds: number | string | null | undefined) {
  if (typeof seconds !== "number") return seconds ?? "";
  let [text, rest] = ["", seconds];
  for (const [unit, size] of Object.entries(UNITS)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return rest || !text ? `${text}${Number(rest.toFixed(6))}s` : text;
}
