import { keepPreviousData } from "@tanstack/react-query";
import { api, type Schemas } from "@/api/client";
import { counted } from "@/format/words";

export type Selection = Schemas["Selection-Input"];
export type Names = Schemas["Names-Input"];

export const EVERY_DEVICE: Selection = { query: "*" };

/** A value as it is written in a fleet query. */
export const quote = (value: string) =>
  /^\w[\w.-]*$/.test(value) && !/^(and|or|not|to)$/i.test(value)
    ? value
    : `"${value.replace(/["\\]/g, "\\$&")}"`;
export const quoteField = (field: string) => field.replace(/[^\p{L}\p{N}_.-]/gu, "\\$&");

export const hasNames = (names?: Names | null) => !!(names?.lists?.length || names?.names?.length);

/** Whether it says which devices. The server refuses a selection that does not. */
export const isComplete = (selection?: Selection | null): selection is Selection =>
  !!(selection?.query?.trim() || selection?.groups?.length || hasNames(selection?.include));

function describeNames(given?: Names | null) {
  const names = given?.names ?? [];
  return [
    ...(given?.lists ?? []).map((list) => `list ${list}`),
    ...(names.length > 3 ? [counted(names.length, "named device")] : names),
  ];
}

export function describeSelection({ query, groups = [], include, exclude }: Selection) {
  const chosen = [
    query === "*" ? "All devices" : query,
    ...groups.map((group) => `group ${group}`),
    ...describeNames(include),
  ].filter(Boolean);
  return chosen.join(", ") + (hasNames(exclude) ? `, except ${describeNames(exclude).join(", ")}` : "");
}

/** Who is in, who is excluded, and which listed names are unknown. */
export const usePreview = (selection: Selection) =>
  api.useQuery(
    "post",
    "/selections/preview",
    { body: selection },
    { enabled: isComplete(selection), placeholderData: keepPreviousData },
  );
