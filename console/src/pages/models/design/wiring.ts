/** Which ports a block has, and which wires may join them. The server's catalogue holds the rules. */

import type { Schemas } from "@/api/client";
import { type Entry, type Model, own } from "../document";

export type Definition = Schemas["BlockDescription"];
export type Port = Schemas["PortDescription"];
export type WireType = Schemas["Wire"];

export interface Catalogue extends Omit<Schemas["BlockCatalogue"], "connections"> {
  connections: Record<string, WireType[]>;
  /** What the blocks of one model give, where that is narrower than their definitions say. */
  outputTypes?: Schemas["CheckedDocument"]["outputs"];
}

export interface End {
  block: string;
  port: string;
}

export interface Wire {
  from: End;
  to: End;
  type: WireType;
}

export const TYPE_NAMES: Record<WireType, string> = {
  float: "a number",
  boolean: "true or false",
  pulse: "a pulse",
  string: "text",
  any: "any value",
};

export const definitionOf = ({ blocks }: Catalogue, entry: Entry | undefined) =>
  blocks.find(({ type, aliases }) => type === entry?.type || aliases.includes(entry?.type ?? ""));

/** `value_1` is `value1`. */
export const samePort = (one: string, other: string) => one.replaceAll("_", "") === other.replaceAll("_", "");

export const sourceBlock = (wire: string) => wire.split(".", 1)[0] as string;

/** The inputs to draw, named as the document names them. Of a numbered row, only the next free one is offered. */
export function inputsOf(catalogue: Catalogue, entry: Entry): Port[] {
  const definition = definitionOf(catalogue, entry);
  const wired = Object.keys(entry.inputs ?? {});
  const defined = (definition?.inputs ?? []).map((port) => ({
    ...port,
    name: wired.find((name) => samePort(name, port.name)) ?? port.name,
  }));
  const spare = defined.filter(
    ({ name, required }) => /\d$/.test(name) && !required && !wired.includes(name),
  );
  const type = definition?.named_inputs ? (definition.inputs[0]?.type ?? "any") : "any";
  const others = wired
    .filter((name) => !defined.some((port) => port.name === name))
    .map((name) => ({ name, type, description: "", required: false }));
  return [...others, ...defined.filter((port) => !spare.includes(port, wired.length ? 1 : 2))];
}

export function outputsOf(catalogue: Catalogue, model: Model, block: string): Port[] {
  const known = own(catalogue.outputTypes, block);
  const ports = definitionOf(catalogue, own(model.blocks, block))?.outputs ?? [];
  return ports.map((port) => ({ ...port, type: own(known, port.name) ?? port.type }));
}

/** The output that `block` or `block.port` stands for. */
export function resolve(catalogue: Catalogue, model: Model, wire: string) {
  const block = sourceBlock(wire);
  const written = wire.slice(block.length + 1);
  const port = outputsOf(catalogue, model, block).find(({ name }) => !written || samePort(name, written));
  return port && { from: { block, port: port.name }, type: port.type };
}

export const wiresOf = (catalogue: Catalogue, model: Model): Wire[] =>
  Object.entries(model.blocks).flatMap(([block, entry]) =>
    Object.entries(entry.inputs ?? {}).flatMap(([port, wire]) => {
      const source = resolve(catalogue, model, wire);
      return source ? [{ ...source, to: { block, port } }] : [];
    }),
  );

/** How a document writes a wire from this output. */
export const wireText = (catalogue: Catalogue, model: Model, { block, port }: End) =>
  outputsOf(catalogue, model, block).length > 1 ? `${block}.${port}` : block;

export const fits = (catalogue: Catalogue, source: WireType, target: WireType) =>
  !!catalogue.connections[source]?.includes(target);

/** The block and all that feed it, however remotely. */
function upstream(model: Model, block: string) {
  const found = new Set([block]);
  for (const each of found) {
    for (const wire of Object.values(own(model.blocks, each)?.inputs ?? {})) found.add(sourceBlock(wire));
  }
  return found;
}

/** Why this wire is not allowed, or null if it is. */
export function refusal(catalogue: Catalogue, model: Model, from: End, to: End) {
  const entry = own(model.blocks, to.block);
  const source = outputsOf(catalogue, model, from.block).find(({ name }) => name === from.port);
  const target = entry && inputsOf(catalogue, entry).find(({ name }) => name === to.port);
  if (!source || !target)
    return "A wire runs from an output, on the right of a block, to an input on the left.";
  if (!fits(catalogue, source.type, target.type)) {
    return `${to.block}.${to.port} takes ${TYPE_NAMES[target.type]}, and ${from.block}.${from.port} gives ${TYPE_NAMES[source.type]}.`;
  }
  return upstream(model, from.block).has(to.block) ? "This wire would make a loop." : null;
}

/** The input of a new block that a wire of this type most likely belongs on. */
export function firstInput(catalogue: Catalogue, { inputs }: Definition, type: WireType) {
  const [first] = inputs;
  return first && fits(catalogue, type, first.type) ? first : undefined;
}
