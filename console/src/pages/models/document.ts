import type { Schemas } from "@/api/client";

export type Stored = Schemas["StoredModel"];
export type Fault = Schemas["Fault"];
export type Entry = Schemas["BlockEntry-Input"];
export type Parameter = Schemas["Parameter-Input"];
export type Point = Schemas["Position"];
export type Model = Required<Schemas["Document-Input"]>;

/** Everything of a model that a person edits, and that one save stores. */
export interface Work {
  document: Model;
  arguments: Record<string, unknown>;
  /** The YAML as last typed. It is kept for its comments and order; `document` says what is true. */
  text?: string | null;
}

export const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Users choose the keys, and may choose `constructor`. */
export const own = <T>(record: Record<string, T> | undefined, key: string) =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;

export const mapValues = <T, U>(record: Record<string, T>, change: (value: T, key: string) => U) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

export const keep = <T>(record: Record<string, T>, wanted: (value: T, key: string) => unknown) =>
  Object.fromEntries(Object.entries(record).filter(([key, value]) => wanted(value, key)));

/** `undefined` removes the key. */
export const withKey = <T>(record: Record<string, T>, key: string, value: T | undefined) =>
  value === undefined ? keep(record, (_, each) => each !== key) : { ...record, [key]: value };

export const renameKey = <T>(record: Record<string, T>, from: string, to: string) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key === from ? to : key, value]));

/** Whether two pieces of JSON are equal, in any order of keys. */
export function same(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((each, place) => same(each, other[place]));
  }
  if (!isMapping(one) || !isMapping(other)) return false;
  return Object.keys({ ...one, ...other }).every((key) => same(own(one, key), own(other, key)));
}

export const settingsOf = ({ type: _type, inputs: _inputs, ...settings }: Entry) => settings;

const isEmpty = (value: unknown) =>
  value == null || value === "" || (isMapping(value) && !Object.keys(value).length);

/** The document as a person would write it: without the keys that hold their defaults. */
export function compact({
  name,
  description,
  devices,
  parameters,
  blocks,
  layout,
}: Schemas["Document-Input"]) {
  const written = {
    name,
    description,
    devices,
    parameters: mapValues(parameters ?? {}, (parameter) =>
      keep({ type: "number", ...parameter }, (value, key) =>
        key === "description" || key === "optional" ? value : value != null,
      ),
    ),
    blocks: mapValues(blocks ?? {}, (entry) => ({
      type: entry.type,
      ...settingsOf(entry),
      ...(!isEmpty(entry.inputs) && { inputs: entry.inputs }),
    })),
    layout,
  };
  // An empty selection is a fault, where no selection means every device.
  return keep<unknown>(written, (value, key) => (key === "devices" ? value != null : !isEmpty(value)));
}

const plain = (work: Work) => [compact(work.document), work.arguments, work.text ?? null];
export const sameWork = (one: Work, other: Work) => same(plain(one), plain(other));

export const workOf = (version: Schemas["ModelVersion"]): Work => ({
  document: version.document,
  arguments: version.arguments,
  text: version.text,
});

/** `stem`, or else the first of `stem_2`, `stem_3`… that is not a key. */
export function freeName(stem: string, taken: Record<string, unknown>) {
  let name = stem;
  for (let count = 2; Object.hasOwn(taken, name); count++) name = `${stem.replace(/_\d+$/, "")}_${count}`;
  return name;
}
