import type { Schemas } from "@/api/client";
import { quote } from "@/selection/selection";

export type Alarm = Schemas["Alarm"];
export type Filter = Schemas["AlarmFilter"];

export const VIEWS: Record<string, { label: string; statuses: Alarm["status"][] }> = {
  open: { label: "Open", statuses: ["raised", "acknowledged"] },
  raised: { label: "Unacknowledged", statuses: ["raised"] },
  cleared: { label: "Cleared", statuses: ["cleared"] },
  all: { label: "All", statuses: [] },
};

/** The filter that the page's address holds. */
export function filterOf({
  status = "open",
  severity,
  name,
  model,
  device,
  query,
}: Record<string, string | undefined>): Filter {
  const terms = [query?.trim(), device && `thingName:${quote(device)}`].filter(Boolean);
  return {
    statuses: VIEWS[status]?.statuses,
    severity: severity as Schemas["Severity"] | undefined,
    name,
    model,
    devices: terms.length ? { query: terms.length > 1 ? `(${terms.join(") AND (")})` : terms[0] } : undefined,
  };
}

export const asParameters = ({ statuses, severity, name, model, devices }: Filter) => ({
  status: statuses,
  severity,
  name,
  model,
  query: devices?.query,
});
