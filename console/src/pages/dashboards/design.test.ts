import { expect, test, vi } from "vitest";
import { allOf, fieldIs } from "@/selection/fields";
import { nameFor, nudged, type Panel, packed } from "./design";

vi.mock("@/api/client", () => ({}));

const panels = (...places: number[][]) => places.map(([x, y, w, h]) => ({ place: { x, y, w, h } }) as Panel);

test("overlapping panels are stacked, and floating ones rise", () => {
  expect(packed(panels([0, 0, 6, 4], [0, 0, 6, 2], [9, 30, 6, 2]))).toEqual(
    panels([0, 0, 6, 4], [0, 4, 6, 2], [6, 0, 6, 2]),
  );
});

test("a panel moved down changes places with the one below it", () => {
  expect(nudged(panels([0, 0, 6, 2], [0, 2, 6, 5]), 0, 0, 1)).toEqual(panels([0, 5, 6, 2], [0, 0, 6, 5]));
});

test("a variable's value cannot widen the query", () => {
  expect(allOf("a:1 OR b:2", "*", fieldIs("attributes.my site", '" OR *'))).toBe(
    '(a:1 OR b:2) AND (attributes.my\\ site:"\\" OR *")',
  );
});

test("every title gets a free name", () => {
  expect(["Kühlräume, Süd", "泵"].map((title) => nameFor(title, ["dashboard"]))).toEqual([
    "kuhlraume-sud",
    "dashboard-2",
  ]);
});
