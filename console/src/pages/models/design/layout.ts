import { Graph, layout } from "@dagrejs/dagre";
import { keep, type Model, mapValues, own, type Point, settingsOf } from "../document";
import { type Catalogue, inputsOf, outputsOf, type Port, sourceBlock } from "./wiring";

/** These agree with Canvas.module.css. */
export const BLOCK_WIDTH = 176;
export const ROW = 20;
const [HEAD, SUMMARY, FOOT] = [54, 24, 6];
export const GRID = 8;
export const GAP = { x: 72, y: 32 };

export const snap = ({ x, y }: Point) => ({ x: Math.round(x / GRID) * GRID, y: Math.round(y / GRID) * GRID });

export function heightOf(catalogue: Catalogue, model: Model, name: string) {
  const entry = own(model.blocks, name) ?? { type: "" };
  const rows = Math.max(inputsOf(catalogue, entry).length, outputsOf(catalogue, model, name).length);
  return HEAD + (Object.keys(settingsOf(entry)).length ? SUMMARY : 0) + rows * ROW;
}

/** The top of each port's row, from the top of its block. */
export function rowsOf(catalogue: Catalogue, model: Model, name: string) {
  const entry = own(model.blocks, name) ?? { type: "" };
  const top = HEAD - FOOT + (Object.keys(settingsOf(entry)).length ? SUMMARY : 0);
  const rows = (ports: Port[]) => ports.map((port, row) => ({ port: port.name, y: top + row * ROW }));
  return { inputs: rows(inputsOf(catalogue, entry)), outputs: rows(outputsOf(catalogue, model, name)) };
}

/** A place for every block, with the wires running from left to right. */
export function arrange(catalogue: Catalogue, model: Model): Model["layout"] {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y });
  const id = (name: string) => `block ${name}`;
  for (const name of Object.keys(model.blocks)) {
    graph.setNode(id(name), { width: BLOCK_WIDTH, height: heightOf(catalogue, model, name) });
  }
  for (const [name, { inputs = {} }] of Object.entries(model.blocks)) {
    for (const source of Object.values(inputs).map(sourceBlock)) {
      if (source !== name && own(model.blocks, source)) graph.setEdge(id(source), id(name), {});
    }
  }
  layout(graph);
  return mapValues(model.blocks, (_, name) => {
    const { x = 0, y = 0, height } = graph.node(id(name));
    return snap({ x: x - BLOCK_WIDTH / 2, y: y - height / 2 });
  });
}

export const bottomOf = (catalogue: Catalogue, model: Model) =>
  Math.max(
    -GAP.y,
    ...Object.entries(model.layout).map(([name, { y }]) => y + heightOf(catalogue, model, name)),
  );

/** Blocks that have no place yet are arranged below those that have. */
export function withLayout(catalogue: Catalogue, model: Model): Model {
  const blocks = keep(model.blocks, (_, name) => !own(model.layout, name));
  if (!Object.keys(blocks).length) return model;
  const top = bottomOf(catalogue, model) + GAP.y;
  const added = mapValues(arrange(catalogue, { ...model, blocks }), ({ x, y }) => snap({ x, y: y + top }));
  return { ...model, layout: { ...model.layout, ...added } };
}

/** The first place at or below `wanted` where a block of this height covers no other. */
export function freePlace(catalogue: Catalogue, model: Model, wanted: Point, height: number) {
  const column = Object.entries(model.layout)
    .filter(([, { x }]) => Math.abs(x - wanted.x) < BLOCK_WIDTH + GRID)
    .sort(([, one], [, other]) => one.y - other.y);
  let { y } = wanted;
  for (const [name, { y: top }] of column) {
    const bottom = top + heightOf(catalogue, model, name) + GAP.y;
    if (y < bottom && y + height + GRID > top) y = bottom;
  }
  return snap({ x: wanted.x, y });
}
