import { keepPreviousData } from "@tanstack/react-query";
import { api } from "@/api/client";
import { humanize } from "@/format/words";
import type { Selection } from "@/selection/selection";
import type { Mark } from "./lines";
import type { Range } from "./range";

const MOST_MARKS = 200;

const iso = (edge?: string) =>
  /^\d{1,15}$/.test(edge ?? "") ? new Date(Number(edge)).toISOString() : undefined;

/** The newest alarms of some devices; and one device's updates, or for several the starts of rollouts. */
export function useMarks({ query, groups, include }: Selection, range: Range, enabled = true): Mark[] {
  const names = include?.names ?? [];
  const device = !query && !groups?.length && names.length === 1 ? names[0] : undefined;
  const options = { refetchInterval: 10_000, placeholderData: keepPreviousData };
  const devices = { query: query === "*" ? undefined : query, group: groups, device: names };
  const alarms = api.useQuery(
    "get",
    "/alarms",
    { params: { query: { ...devices, from: iso(range.from), to: iso(range.to), limit: MOST_MARKS } } },
    { ...options, enabled },
  );
  const executions = api.useQuery(
    "get",
    "/devices/{device}/executions",
    { params: { path: { device: device ?? "" } } },
    { ...options, enabled: enabled && !!device },
  );
  const rollouts = api.useQuery("get", "/rollouts", {}, { ...options, enabled: enabled && !device });
  if (!enabled) return [];

  const updates = device
    ? executions.data?.items
        .filter((each) => each.started_at)
        .map((each) => [each.updated_at, `${each.rollout}: ${humanize(each.status).toLowerCase()}`] as const)
    : rollouts.data?.items.map((each) => [each.created_at, `Rollout ${each.name} created`] as const);
  return [
    ...(updates ?? []).map(([time, label]): Mark => ({ kind: "update", time: Date.parse(time), label })),
    ...(alarms.data?.items ?? []).map(
      (alarm): Mark => ({
        kind: "alarm",
        time: Date.parse(alarm.raised_at),
        end: device ? (alarm.cleared_at ? Date.parse(alarm.cleared_at) : Date.now()) : undefined,
        label: device ? alarm.name : `${alarm.name} on ${alarm.device}`,
      }),
    ),
  ];
}
