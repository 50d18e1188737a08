import { useHotkeys, useWindowEvent } from "@mantine/hooks";
import { fromYaml, toYaml } from "../yaml";
import { asFragment, extract } from "./edits";
import type { Diagram } from "./useDiagram";

export const SHORTCUTS = [
  ["/", "Find a block"],
  ["Ctrl Z", "Undo; with Shift, redo"],
  ["Ctrl C, X, V", "Copy, cut and paste, also between models"],
  ["Ctrl D", "Duplicate"],
  ["Ctrl S", "Save"],
  ["Shift drag", "Select several blocks"],
  ["Delete", "Remove blocks or a wire"],
];

const isElsewhere = ({ target }: Event) =>
  target instanceof Element && !!target.closest("input:not([type=radio]), textarea, [role=dialog]");

export function useShortcuts(diagram: Diagram, findBlock: () => void) {
  const { editing, editable, model, selected } = diagram;
  const key = (
    keys: string,
    allowed: boolean,
    act: (() => unknown) | null,
  ): [string, (event: Event) => void] => [keys, (event) => allowed && !isElsewhere(event) && act?.()];
  useHotkeys([
    key("mod+Z", true, editing.undo),
    key("mod+shift+Z", true, editing.redo),
    key("mod+Y", true, editing.redo),
    key("mod+A", true, () => diagram.select(Object.keys(model.blocks))),
    key("mod+D", editable, diagram.duplicate),
    key("Delete", editable, diagram.remove),
    key("Backspace", editable, diagram.remove),
    key("/", editable, findBlock),
  ]);

  function copy(event: ClipboardEvent) {
    if (isElsewhere(event) || !selected.length || getSelection()?.toString()) return;
    event.preventDefault();
    event.clipboardData?.setData("text/plain", toYaml({ document: extract(model, selected) }));
    if (event.type === "cut" && editable) diagram.remove();
  }
  useWindowEvent("copy", copy as EventListener);
  useWindowEvent("cut", copy as EventListener);
  useWindowEvent("paste", ((event: ClipboardEvent) => {
    if (isElsewhere(event) || !editable) return;
    const fragment = asFragment(fromYaml(event.clipboardData?.getData("text/plain") ?? ""));
    if (fragment) diagram.paste(fragment);
  }) as EventListener);
}
