import { humanize } from "@/format/words";
import { quote, quoteField } from "./selection";

const QUERY_FIELDS: Record<string, string> = {
  device: "thingName",
  group: "thingGroupNames",
  type: "thingTypeName",
};

/** `attributes.site` as "Site". */
export const fieldLabel = (field: string) => humanize(field.replace(/^(attributes|shadow\.reported)\./, ""));

export const fieldIs = (field: string, value: string) =>
  `${QUERY_FIELDS[field] ?? quoteField(field)}:${quote(value)}`;

/** The query for the devices that match all of these. */
export function allOf(...queries: (string | null | undefined)[]) {
  const given = queries.filter((query) => query?.trim() && query !== "*");
  return given.length > 1 ? `(${given.join(") AND (")})` : (given[0] ?? "*");
}
