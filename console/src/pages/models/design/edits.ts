/** Changes to a document. Each gives a new one, and leaves alone whatever it does not understand. */

import {
  type Entry,
  freeName,
  isMapping,
  keep,
  type Model,
  mapValues,
  own,
  type Point,
  renameKey,
  settingsOf,
  withKey,
} from "../document";
import { type End, sourceBlock } from "./wiring";

const withEntry = (model: Model, block: string, change: (entry: Entry) => Entry): Model => ({
  ...model,
  blocks: mapValues(model.blocks, (entry, name) => (name === block ? change(entry) : entry)),
});

/** Points each wire at the block that `target` gives for its source, or cuts it if there is none. */
function rewire(entry: Entry, target: (source: string) => string | undefined): Entry {
  const inputs = Object.entries(entry.inputs ?? {}).flatMap(([port, wire]) => {
    const source = sourceBlock(wire);
    const next = target(source);
    return next === undefined ? [] : [[port, next + wire.slice(source.length)]];
  });
  return { ...entry, inputs: Object.fromEntries(inputs) };
}

export const addBlock = (model: Model, name: string, entry: Entry, at: Point): Model => ({
  ...model,
  blocks: { ...model.blocks, [name]: entry },
  layout: { ...model.layout, [name]: at },
});

export const setSetting = (model: Model, block: string, key: string, value: unknown) =>
  withEntry(model, block, (entry) => withKey(entry, key, value) as Entry);

/** `undefined` cuts the wire. */
export const setWire = (model: Model, to: End, wire: string | undefined) =>
  withEntry(model, to.block, (entry) => ({ ...entry, inputs: withKey(entry.inputs ?? {}, to.port, wire) }));

export const renameInput = (model: Model, { block, port }: End, name: string) =>
  withEntry(model, block, (entry) => ({ ...entry, inputs: renameKey(entry.inputs ?? {}, port, name) }));

export function removeBlocks(model: Model, names: string[]): Model {
  const stays = (_: unknown, name: string) => !names.includes(name);
  return {
    ...model,
    blocks: mapValues(keep(model.blocks, stays), (entry) =>
      rewire(entry, (source) => (names.includes(source) ? undefined : source)),
    ),
    layout: keep(model.layout, stays),
  };
}

export const renameBlock = (model: Model, from: string, to: string): Model => ({
  ...model,
  blocks: mapValues(renameKey(model.blocks, from, to), (entry) =>
    rewire(entry, (source) => (source === from ? to : source)),
  ),
  layout: renameKey(model.layout, from, to),
});

function replaceText(value: unknown, from: string, to: unknown): unknown {
  if (Array.isArray(value)) return value.map((each) => replaceText(each, from, to));
  if (isMapping(value)) return mapValues(value, (each) => replaceText(each, from, to));
  return value === from ? to : value;
}

/** Puts `value` wherever a block uses the model's parameter. */
export const replaceUses = (model: Model, parameter: string, value: unknown): Model => ({
  ...model,
  blocks: mapValues(model.blocks, (entry) => ({
    ...entry,
    ...(replaceText(settingsOf(entry), `$${parameter}`, value) as object),
  })),
});

/** Some blocks as a document of their own, with the parameters that they use. */
export function extract(model: Model, names: string[]): Model {
  const chosen = (_: unknown, name: string) => names.includes(name);
  const blocks = keep(model.blocks, chosen);
  const written = JSON.stringify(blocks);
  const parameters = keep(model.parameters, (_, name) => written.includes(JSON.stringify(`$${name}`)));
  return {
    name: model.name,
    description: "",
    devices: null,
    parameters,
    blocks,
    layout: keep(model.layout, chosen),
  };
}

const isEntry = (entry: unknown) =>
  isMapping(entry) &&
  typeof entry.type === "string" &&
  Object.values(entry.inputs ?? {}).every((wire) => typeof wire === "string");

/** The blocks in something pasted, or null if it is not part of a model. */
export function asFragment(data: unknown): Model | null {
  if (!isMapping(data) || !isMapping(data.blocks) || !Object.values(data.blocks).every(isEntry)) return null;
  const part = (given: unknown) => (isMapping(given) ? keep(given, isMapping) : {});
  const layout = keep(
    part(data.layout) as Model["layout"],
    ({ x, y }) => Number.isFinite(x) && Number.isFinite(y),
  );
  return {
    name: "",
    description: "",
    devices: null,
    parameters: part(data.parameters),
    blocks: data.blocks,
    layout,
  } as Model;
}

/** Adds blocks under free names. Wires among them follow, and those from outside stay if their source is here. */
export function insert(model: Model, fragment: Model, shift: Point) {
  const taken: Record<string, unknown> = { ...model.blocks };
  const names = mapValues(fragment.blocks, (_, name) => {
    const free = freeName(name, taken);
    taken[free] = true;
    return free;
  });
  let next = { ...model, parameters: { ...fragment.parameters, ...model.parameters } };
  for (const [name, entry] of Object.entries(fragment.blocks)) {
    const { x, y } = own(fragment.layout, name) ?? { x: 0, y: 0 };
    const wired = rewire(entry, (source) => own(names, source) ?? (own(model.blocks, source) && source));
    next = addBlock(next, names[name] as string, wired, { x: x + shift.x, y: y + shift.y });
  }
  return { model: next, names: Object.values(names) };
}
