import { useMemo, useState } from "react";
import { useMay } from "@/api/session";
import { useParameters } from "@/components/address";
import { freeName, type Model, own, type Point } from "../document";
import type { Editing } from "../useEditing";
import { addBlock, extract, insert, removeBlocks, setWire } from "./edits";
import { arrange, BLOCK_WIDTH, bottomOf, freePlace, GAP, heightOf, snap, withLayout } from "./layout";
import { useCamera } from "./useCamera";
import { type Catalogue, type Definition, type End, firstInput, outputsOf, wireText } from "./wiring";

/** Where the next block from the palette goes, and the output that it is wired to. */
export interface Lead {
  from: End;
  at?: Point;
}

/** The model as it is drawn, what is selected in it, and what can be done to it. */
export function useDiagram(editing: Editing, known: Catalogue) {
  const { work, outputTypes } = editing;
  const operator = useMay("operator");
  const catalogue = useMemo(() => ({ ...known, outputTypes }), [known, outputTypes]);
  const model = useMemo(() => withLayout(known, work.document), [known, work.document]);
  const camera = useCamera(catalogue, model);
  const [{ block: linked }] = useParameters();
  const [chosen, setChosen] = useState(linked ? [linked] : []);
  const [wire, selectWire] = useState<End | null>(null);
  const [dropped, setDropped] = useState<Lead | null>(null);
  const selected = useMemo(() => chosen.filter((name) => own(model.blocks, name)), [chosen, model]);
  const only = selected.length === 1 ? selected[0] : undefined;

  const firstOutput = only === undefined ? undefined : outputsOf(catalogue, model, only)[0];
  const lead: Lead | null =
    dropped ?? (only && firstOutput ? { from: { block: only, port: firstOutput.name } } : null);
  const leadType =
    lead && outputsOf(catalogue, model, lead.from.block).find(({ name }) => name === lead.from.port)?.type;

  const edit = (document: Model, subject?: string) => editing.change({ document }, subject);

  function select(names: string[]) {
    setChosen(names);
    setDropped(null);
    if (names.length) selectWire(null);
  }

  /** A block that is dropped at a place stays unwired. Otherwise it follows the lead, if it can. */
  function add(definition: Definition, place?: Point) {
    const name = freeName(definition.type, model.blocks);
    const port = !place && leadType ? firstInput(catalogue, definition, leadType) : undefined;
    const inputs = port && lead ? { [port.name]: wireText(catalogue, model, lead.from) } : {};
    const entry = { type: definition.type, inputs };
    const height = heightOf(catalogue, addBlock(model, name, entry, { x: 0, y: 0 }), name);
    const source = port && lead && own(model.layout, lead.from.block);
    const wanted = source ? (lead.at ?? { x: source.x + BLOCK_WIDTH + GAP.x, y: source.y }) : camera.start();
    const at = place ? snap(place) : freePlace(catalogue, model, wanted, height);
    edit(addBlock(model, name, entry, at));
    select([name]);
    if (!place && !camera.sees(at, height)) camera.show([name]);
  }

  function paste(fragment: Model) {
    const placed = withLayout(known, fragment);
    const top = Math.min(...Object.values(placed.layout).map(({ y }) => y));
    const next = insert(model, placed, snap({ x: 0, y: bottomOf(catalogue, model) + GAP.y - top }));
    edit(next.model);
    select(next.names);
    camera.show(next.names);
  }

  return {
    editing,
    catalogue,
    model,
    /** Whether blocks and wires may be changed. Those of a model made from a template may not. */
    editable: operator && !editing.stored.template,
    operator,
    selected,
    only,
    select,
    reveal(block?: string | null) {
      select(block ? [block] : []);
      if (block) camera.show([block]);
    },
    wire,
    selectWire,
    lead: lead && leadType ? { ...lead, type: leadType } : null,
    setLead: setDropped,
    edit,
    add,
    paste,
    camera,
    duplicate: () => selected.length > 0 && paste(extract(model, selected)),
    connect: (from: End, to: End) => edit(setWire(model, to, wireText(catalogue, model, from))),
    remove() {
      if (selected.length) edit(removeBlocks(model, selected));
      else if (wire) edit(setWire(model, wire, undefined));
      selectWire(null);
    },
    tidy() {
      edit({ ...model, layout: arrange(catalogue, model) });
      camera.show(selected);
    },
  };
}

export type Diagram = ReturnType<typeof useDiagram>;
