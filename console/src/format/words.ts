import { formatNumber } from "./numbers";

const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** `timed_out` as "Timed out". */
export const humanize = (name: string) => capitalize(name.replaceAll("_", " "));

/** One of the server's messages as a sentence. A field's name at its start keeps its case. */
export const sentence = (message: string) =>
  (/^[a-z]+ /.test(message) ? capitalize(message) : message).replace(/(?<=[\w)])$/, ".");

/** "1 device", "1,200 devices". */
export const counted = (count: number, noun: string, plural = `${noun}s`) =>
  `${formatNumber(count)} ${count === 1 ? noun : plural}`;

/** An object on one line, as "mode: eco, limit: 5". */
export const asPairs = (values: object) =>
  Object.entries(values)
    .map(([name, value]) => `${name}: ${asText(value)}`)
    .join(", ");

/** Any JSON value on one line. Text stays as it is. */
export const asText = (value: unknown) =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);
