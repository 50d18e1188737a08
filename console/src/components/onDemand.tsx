import { queryOptions, useQuery } from "@tanstack/react-query";
import type { ComponentType } from "react";
import { queries } from "@/api/client";
import { ErrorState, Loading } from "./states";

/**
 * A component whose code is fetched when it is first shown, or on `prefetch`.
 * Not `lazy`, since React keeps a fallback up for 300 ms, however soon the code is there.
 */
export function onDemand<Props extends object>(
  name: string,
  load: () => Promise<{ default: ComponentType<Props> }>,
) {
  const code = queryOptions({
    queryKey: ["code", name],
    queryFn: async () => ({ Loaded: (await load()).default }),
    staleTime: "static",
    gcTime: Infinity,
    refetchInterval: false,
  });
  // biome-ignore lint/correctness/noComponentHookFactories: like `lazy`, it is called once, as a module loads
  function OnDemand(props: Props) {
    const { data, error } = useQuery(code);
    if (data) return <data.Loaded {...props} />;
    return error ? <ErrorState error={error} retry={() => location.reload()} /> : <Loading />;
  }
  return Object.assign(OnDemand, { prefetch: () => queries.prefetchQuery(code) });
}
