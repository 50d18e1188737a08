import { compact, isMapping, own, same, type Work } from "./document";

export interface Change {
  path: string[];
  before: unknown;
  after: unknown;
}

function compare(before: unknown, after: unknown, path: string[]): Change[] {
  if (same(before, after)) return [];
  if (!isMapping(before) || !isMapping(after) || path[0] === "devices") return [{ path, before, after }];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    compare(own(before, key), own(after, key), [...path, key]),
  );
}

const meaning = (work: Work) => ({
  parameters: {},
  blocks: {},
  ...compact({ ...work.document, layout: {} }),
  values: work.arguments,
});

/** What differs in how two versions behave. Moved blocks and comments do not count. */
export const changesBetween = (before: Work, after: Work) => compare(meaning(before), meaning(after), []);
