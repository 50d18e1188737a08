import { useLocalStorage } from "@mantine/hooks";
import { useState } from "react";
import { body, http, useAction } from "@/api/client";
import { useParameters } from "@/components/address";
import { DAY, HOUR } from "@/format/time";
import type { Model } from "../document";
import type { Editing } from "../useEditing";

/** The keys are those of the charts' ranges. */
export const PERIODS: Record<string, number> = {
  "now-1h": HOUR,
  "now-6h": 6 * HOUR,
  "now-24h": DAY,
  "now-7d": 7 * DAY,
  "now-30d": 30 * DAY,
  "now-365d": 365 * DAY,
};

export interface Setup {
  /** In place of the period: local times, as their fields hold them. */
  between?: { from: string; to: string };
  /** By default, what is in the editor. */
  version?: number | null;
  against?: number | null;
  devices?: Model["devices"];
}

/** How the next backtest is set up, and a way to start it from anywhere on a model's page. */
export function useBacktesting({ stored, work, changed }: Editing) {
  const [period, setPeriod] = useLocalStorage({
    key: "fleetward.backtest.period",
    defaultValue: "now-24h",
    getInitialValueInEffect: false,
  });
  const [setup, setSetup] = useState<Setup>({});
  const [, setParameters] = useParameters();

  async function run({ write = false, ...changes }: Setup & { write?: boolean } = {}) {
    const next = { ...setup, ...changes };
    setSetup(next);
    const { between, version, against, devices } = next;
    const source =
      changed && !version
        ? { document: work.document, arguments: work.arguments }
        : { model: stored.name, version };
    const start = new Date(between?.from || Date.now() - (PERIODS[period] ?? DAY)).toISOString();
    const end = between?.to ? new Date(between.to).toISOString() : null;
    const { id } = await body(
      http.POST("/backtests", { body: { ...source, against, devices, start, end, write } }),
    );
    setParameters({ tab: "backtest", run: id }, { push: true });
  }

  const action = useAction((changes: Setup) => run(changes));
  return {
    period,
    setPeriod,
    setup,
    configure: (changes: Setup) => setSetup({ ...setup, ...changes }),
    run,
    start: (changes: Setup = {}) => action.mutate(changes),
    starting: action.isPending,
  };
}

export type Backtesting = ReturnType<typeof useBacktesting>;
