import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { useMemo, useRef, useState } from "react";
import { api, body, http, queries, type Schemas } from "@/api/client";
import { useDraft } from "@/components/useDraft";
import { EVERY_DEVICE, isComplete } from "@/selection/selection";
import { selectionOf } from "./devices";
import { type Fault, type Stored, same, sameWork, type Work, workOf } from "./document";
import { type History, NO_HISTORY, record, redo, undo } from "./history";
import { toYaml } from "./yaml";

interface Draft {
  /** The saved version that the work began from. */
  version: number;
  work: Work;
  /** YAML that has not been read into `work`, yet or because it is faulty. */
  typed?: string;
}

export const useModelDraft = (name: string) => useDraft<Draft>(`model.${name}`);
export const named = (name: string) => ({ params: { path: { name } } });

function useCheck(work: Work) {
  const [{ document, arguments: values }] = useDebouncedValue(work, 200);
  const { data, error } = api.useQuery(
    "post",
    "/blocks/check",
    { body: { document: { ...document, layout: {} }, arguments: values } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  const unchosen = !isComplete(selectionOf(work.document.devices));
  const faults = useMemo(
    (): Fault[] =>
      [
        ...(unchosen ? ["choose the devices that the model runs on"] : []),
        ...(error ? [error.message] : []),
        ...(data?.faults ?? []),
      ].map((fault) =>
        typeof fault === "string" ? { block: null, port: null, parameter: null, message: fault } : fault,
      ),
    [data, error, unchosen],
  );
  return { faults, outputTypes: data?.outputs };
}

/** A model with the changes that have not been saved, their history, and their faults. */
export function useEditing(stored: Stored) {
  const [draft, setDraft, discard] = useModelDraft(stored.name);
  const [history, setHistory] = useState<History<Draft>>(NO_HISTORY);
  const saved = useMemo(() => ({ version: stored.version, work: workOf(stored) }), [stored]);
  const present: Draft = draft ?? saved;
  const latest = useRef(present);
  latest.current = present;

  function show(next: Draft, base = saved) {
    latest.current = next;
    setDraft(next.typed === undefined && sameWork(next.work, base.work) ? null : next);
  }

  function change(part: Partial<Work>, subject?: string) {
    const { version, work } = latest.current;
    setHistory((old) => record(old, { version, work }, subject));
    show({ version, work: { ...work, ...part } });
  }

  const travel = (step: [History<Draft>, Draft] | null) =>
    step &&
    (() => {
      setHistory(step[0]);
      show(step[1]);
    });

  function editOf({ document, ...rest }: Work): Schemas["ModelEdit"] {
    if (!stored.template) return { document, ...rest, text: rest.text && toYaml({ document, ...rest }) };
    const moved = !same(document.devices, stored.document.devices);
    const devices = moved ? (document.devices ?? EVERY_DEVICE) : null;
    return { template: stored.template, arguments: rest.arguments, devices };
  }

  async function save(options: { mode?: Schemas["Mode"]; note?: string } = {}) {
    const { version, work } = present;
    const edit = { ...editOf(work), ...options, version };
    const model = await body(http.PUT("/models/{name}", { ...named(stored.name), body: edit }));
    queries.setQueryData(api.queryOptions("get", "/models/{name}", named(stored.name)).queryKey, model);
    // What was changed meanwhile, and what can be undone, now builds on this version.
    const rebase = (each: Draft) => (each.version === version ? { ...each, version: model.version } : each);
    setHistory(({ past, future }) => ({ past: past.map(rebase), future: future.map(rebase) }));
    show(rebase(latest.current), { version: model.version, work });
  }

  return {
    stored,
    ...present,
    ...useCheck(present.work),
    changed: draft !== null,
    /** Somebody has saved since the changes began. */
    overtaken: present.version !== stored.version,
    change,
    type: (typed: string | undefined) => show({ ...latest.current, typed }),
    undo: travel(undo(history, present)),
    redo: travel(redo(history, present)),
    save,
    discard() {
      setHistory((old) => record(old, present));
      discard();
    },
    overrule: () => show({ ...present, version: stored.version }),
  };
}

export type Editing = ReturnType<typeof useEditing>;
