import { useMemo } from "react";
import { navigate, useLocationProperty, usePathname } from "wouter/use-browser-location";

type Parameters = Record<string, string | number | null | undefined>;

function withParameters(path: string, changes: Parameters, search = "") {
  const parameters = new URLSearchParams(search);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") parameters.delete(name);
    else parameters.set(name, String(value));
  }
  return parameters.size ? `${path}?${parameters}` : path;
}

const page =
  (section: string) =>
  (name: string, parameters: Parameters = {}) =>
    withParameters(`${section}/${encodeURIComponent(name)}`, parameters);

/** The addresses that one section uses of another. */
export const href = {
  device: page("/devices/view"),
  model: page("/models/edit"),
  rollout: page("/rollouts/view"),
  dashboard: page("/dashboards"),
  devices: (query: string) => withParameters("/devices", { query }),
  alarms: (filter: Parameters) => withParameters("/alarms", filter),
};

/** The name in `/section/view/NAME`. The router's own parameters are only partly decoded. */
export const useNameInPath = () => decodeURIComponent(usePathname().split("/")[3] ?? "");

/** Changes the query string. An empty value removes its parameter. */
function setParameters(changes: Parameters, { push = false } = {}) {
  navigate(withParameters(location.pathname, changes, location.search), { replace: !push });
}

/** State that belongs in the address, so that a page can be shared and reloaded. */
export function useParameters() {
  const search = useLocationProperty(() => location.search);
  const parameters: Record<string, string | undefined> = useMemo(
    () => Object.fromEntries(new URLSearchParams(search)),
    [search],
  );
  return [parameters, setParameters] as const;
}
