import type { Schemas } from "@/api/client";

export type Design = Schemas["Dashboard"]["design"];
export type Panel = Design["panels"][number];
export type Place = Panel["place"];

export const COLUMNS = 12;

export const readingOrder = (panels: Panel[]) =>
  [...panels.entries()].sort(([, a], [, b]) => a.place.y - b.place.y || a.place.x - b.place.x);

/** The same panels, each within the columns and as high up as those before it allow. */
export function packed(panels: Panel[]) {
  const filled: number[] = Array(COLUMNS).fill(0);
  const result = [...panels];
  for (const [index, panel] of readingOrder(panels)) {
    const w = Math.min(COLUMNS, Math.max(1, panel.place.w));
    const x = Math.min(COLUMNS - w, Math.max(0, panel.place.x));
    const [y, h] = [Math.max(...filled.slice(x, x + w)), Math.max(2, panel.place.h)];
    filled.fill(y + h, x, x + w);
    result[index] = { ...panel, place: { x, y, w, h } };
  }
  return result;
}

const shareColumns = (a: Place, b: Place) => a.x < b.x + b.w && b.x < a.x + a.w;

/** Moves a panel by a column, or past its neighbour above or below. */
export function nudged(panels: Panel[], index: number, right: number, down: number) {
  const panel = panels[index] as Panel;
  const { x, y } = panel.place;
  const passed = panels
    .map((other) => other.place)
    .filter((other) => shareColumns(other, panel.place) && (other.y - y) * down > 0)
    .sort((a, b) => (a.y - b.y) * down)[0];
  return packed(
    panels.with(index, {
      ...panel,
      place: { ...panel.place, x: x + right, y: passed ? passed.y + down / 2 : y },
    }),
  );
}

/** Adds a panel beside the last one if there is room, or else below all. */
export function withPanel(panels: Panel[], panel: Panel) {
  const last = readingOrder(panels).at(-1)?.[1].place;
  const x = last && last.x + last.w + panel.place.w <= COLUMNS ? last.x + last.w : 0;
  return packed([...panels, { ...panel, place: { ...panel.place, x, y: Infinity } }]);
}

/** A name for the address, from a title in any script. */
export function nameFor(title: string, taken: string[]) {
  const stem =
    title
      .normalize("NFKD")
      .toLowerCase()
      .replace(/\p{M}/gu, "")
      .match(/[a-z0-9]+/g)
      ?.join("-")
      .slice(0, 60) ?? "dashboard";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  return name;
}
