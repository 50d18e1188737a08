import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { changesBetween } from "./changes";
import { asFragment, extract, insert, removeBlocks, renameBlock, setSetting } from "./design/edits";
import { BLOCK_WIDTH, withLayout } from "./design/layout";
import { type Catalogue, type Definition, inputsOf, refusal, type WireType, wiresOf } from "./design/wiring";
import { selectionOf } from "./devices";
import { compact, type Model } from "./document";
import { type History, NO_HISTORY, record, redo, undo } from "./history";
import { fromYaml, renameInText, toYaml } from "./yaml";

function define(type: string, inputs: Record<string, WireType>, outputs: Record<string, WireType>) {
  const ports = (given: Record<string, WireType>) =>
    Object.entries(given).map(([name, type]) => ({ name, type, description: "", required: false }));
  return { type, aliases: [], inputs: ports(inputs), outputs: ports(outputs) } as unknown as Definition;
}

const catalogue: Catalogue = {
  blocks: [
    define("measurement", {}, { value: "any" }),
    define("average", { value: "float" }, { average: "float" }),
    define("threshold", { value: "float" }, { breached: "boolean", crossed: "pulse" }),
    define(
      "and",
      { value1: "boolean", value2: "boolean", value3: "boolean", value4: "boolean" },
      { and: "boolean" },
    ),
  ],
  connections: {
    any: ["float"],
    float: ["float"],
    boolean: ["boolean", "float"],
    pulse: ["boolean"],
    string: [],
  },
};

const model: Model = {
  name: "hot",
  description: "",
  devices: null,
  parameters: { limit: { type: "number", default: 80 }, unused: { type: "text" } },
  blocks: {
    heat: { type: "measurement", metric: "heat" },
    smooth: { type: "average", window: "1m", inputs: { value: "heat" } },
    high: { type: "threshold", value: "$limit", inputs: { value: "smooth" } },
    both: { type: "and", inputs: { value_1: "high.crossed" } },
  },
  layout: {},
};

const end = (text: string) => ({ block: text.split(".")[0] as string, port: text.split(".")[1] as string });

describe("YAML", () => {
  test("every value comes back as it was", () => {
    const awkward = [
      "007",
      "true",
      "null",
      "",
      "1e3",
      "a: b",
      "# no",
      "*x",
      "two\nlines ",
      "°C 🌡",
      0,
      false,
      null,
    ];
    const settings = Object.fromEntries(awkward.map((value, place) => [`key${place}`, value]));
    const odd = { type: "unknown", ...settings, nested: { list: [awkward, {}] } };
    const document = withLayout(catalogue, {
      ...model,
      blocks: { ...model.blocks, 7: odd, constructor: odd },
    });
    expect(parse(toYaml({ document }))).toEqual(compact(document));
  });

  test("an edit in the diagram keeps the comments and the order of the text", () => {
    const text =
      "# Pumps\nblocks:\n  a: {type: average, window: 1m} # calm\n  b:\n    type: threshold\n    value: 80 # °C\nname: hot\n";
    const document = { ...model, parameters: {}, ...parse(text) };
    expect(toYaml({ document, text })).toBe(text);
    expect(toYaml({ document: setSetting(document, "b", "value", 90), text })).toBe(text.replace("80", "90"));
    const renamed = {
      document: renameBlock(document, "b", "7"),
      text: renameInText(text, "blocks", "b", "7"),
    };
    expect(toYaml(renamed)).toBe(text.replace(" b:", ' "7":'));
    expect(parse(toYaml({ document: removeBlocks(document, ["a"]), text })).blocks).toEqual({
      b: document.blocks.b,
    });
  });

  test("an empty selection is not written as every device", () => {
    expect(parse(toYaml({ document: { ...model, devices: {} } })).devices).toEqual({});
    expect(selectionOf({ group: "pumps", exclude: "spares" })).toMatchObject({
      groups: ["pumps"],
      exclude: { lists: ["spares"] },
    });
  });
});

describe("wires", () => {
  test("a wire of the wrong type, or one that closes a loop, is refused with its reason", () => {
    const judge = (from: string, to: string, known = catalogue) => refusal(known, model, end(from), end(to));
    expect(judge("heat.value", "high.value")).toBeNull();
    expect(judge("high.crossed", "smooth.value")).toBe(
      "smooth.value takes a number, and high.crossed gives a pulse.",
    );
    expect(judge("high.breached", "smooth.value")).toMatch("loop");
    expect(judge("smooth.average", "smooth.value")).toMatch("loop");
    expect(
      judge("heat.value", "high.value", { ...catalogue, outputTypes: { heat: { value: "string" } } }),
    ).toMatch("gives text");
  });

  test("numbered inputs appear one at a time, under the name that the document uses", () => {
    expect(inputsOf(catalogue, { type: "and", inputs: { value_1: "a" } }).map(({ name }) => name)).toEqual([
      "value_1",
      "value2",
    ]);
  });

  test("wires follow a renamed block, and go with a removed one", () => {
    expect(renameBlock(model, "high", "hot").blocks.both?.inputs).toEqual({ value_1: "hot.crossed" });
    expect(wiresOf(catalogue, removeBlocks(model, ["smooth"])).map(({ to }) => to.block)).toEqual(["both"]);
  });

  test("pasted blocks are wired among themselves, and bring their parameters", () => {
    const copied = asFragment(fromYaml(toYaml({ document: extract(model, ["smooth", "high"]) }))) as Model;
    const here = insert(model, copied, { x: 0, y: 0 }).model.blocks;
    expect([here.smooth_2?.inputs, here.high_2?.inputs]).toEqual([{ value: "heat" }, { value: "smooth_2" }]);
    const elsewhere = insert({ ...model, blocks: {}, parameters: {} }, copied, { x: 0, y: 0 }).model;
    expect(elsewhere.blocks.smooth?.inputs).toEqual({});
    expect(Object.keys(elsewhere.parameters)).toEqual(["limit"]);
    expect(asFragment(fromYaml("blocks: {a: 3}"))).toBeNull();
  });

  test("automatic layout runs every wire from left to right, and is no change of meaning", () => {
    const document = withLayout(catalogue, model);
    for (const { from, to } of wiresOf(catalogue, model)) {
      expect(document.layout[to.block]?.x).toBeGreaterThan(
        (document.layout[from.block]?.x ?? Number.NaN) + BLOCK_WIDTH,
      );
    }
    const after = { document: setSetting(document, "smooth", "window", "5m"), arguments: {} };
    expect(changesBetween({ document: model, arguments: {} }, after)).toEqual([
      { path: ["blocks", "smooth", "window"], before: "1m", after: "5m" },
    ]);
  });
});

test("typing is undone in one step, and a new edit ends redo", () => {
  let history: History<string> = record<string>(NO_HISTORY, "", "name", 0);
  history = record(history, "a", "name", 100);
  history = record(history, "ab", "name", 9000);
  expect(history.past).toEqual(["", "ab"]);
  const [back, state] = undo(history, "abc") ?? [history, "nothing"];
  expect(state).toBe("ab");
  expect(redo(back, state)?.[1]).toBe("abc");
  expect(redo(record(back, state), "x")).toBeNull();
  expect(undo(NO_HISTORY, "")).toBeNull();
});

test("comments stay on a written-out default and in a list that changes, and 007 stays text", () => {
  const text =
    'name: m\ndescription: "" # to come\ndevices:\n  include:\n    - a # in the cellar\n    - 007\n';
  const document = { ...model, name: "m", description: "", blocks: {}, parameters: {}, layout: {} };
  const written = (include: string[]) => toYaml({ document: { ...document, devices: { include } }, text });
  expect(written(["a", "007"])).toBe(text);
  expect(written(["b", "a"])).toBe(text.replace("- a", "- b\n    - a").replace("    - 007\n", ""));
});
