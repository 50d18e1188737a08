import { EVERY_DEVICE, hasNames, quote, type Selection } from "@/selection/selection";
import { isMapping } from "./document";

const several = (given: unknown) => [given ?? []].flat().map(String);

function namesOf(given: unknown) {
  if (isMapping(given)) return { lists: several(given.lists), names: several(given.names) };
  return typeof given === "string" ? { lists: [given] } : given ? { names: several(given) } : null;
}

/** A document's `devices`, with its short forms written out. */
export function selectionOf(given: unknown): Selection {
  if (given == null) return EVERY_DEVICE;
  if (!isMapping(given)) return { query: String(given) };
  const named = given.device ?? given.devices;
  return {
    query: given.query == null ? null : String(given.query),
    groups: several(given.group ?? given.groups),
    include: namesOf(named == null ? given.include : several(named)),
    exclude: namesOf(given.exclude),
  };
}

/** A selection as a document holds it, without its empty parts. */
export const devicesOf = ({ query, groups, include, exclude }: Selection) => ({
  ...(query && { query }),
  ...(groups?.length && { groups }),
  ...(hasNames(include) && { include }),
  ...(hasNames(exclude) && { exclude }),
});

/** A query that finds at least the selection's devices, to narrow the choice of one. */
export function queryAround({ query, groups = [], include }: Selection) {
  const parts = [
    ...(query ? [`(${query})`] : []),
    ...groups.map((group) => `thingGroupNames:${quote(group)}`),
  ];
  return hasNames(include) || !parts.length ? "*" : parts.join(" OR ");
}
