import { api } from "@/api/client";
import { useParameters } from "@/components/address";
import { sentence } from "@/format/words";
import { usePreview } from "@/selection/selection";
import { queryAround, selectionOf } from "../devices";
import type { Stored } from "../document";

/** The values on the wires of the running model, for the device in the address or else for its first. */
export function useLive({ name, mode, document }: Stored) {
  const [parameters, setParameters] = useParameters();
  const selection = selectionOf(document.devices);
  const first = usePreview(selection).data?.sample[0];
  const device = mode === "draft" ? undefined : (parameters.device ?? first);
  const { data, error } = api.useQuery(
    "get",
    "/models/{name}/probe",
    { params: { path: { name }, query: { device: device ?? "" } } },
    { enabled: !!device, refetchInterval: 1000 },
  );
  const probe = device && !error ? data : undefined;
  return {
    device,
    within: queryAround(selection),
    choose: (chosen: string | null) => setParameters({ device: chosen }),
    probe,
    failuresOf: (block: string) =>
      (probe?.failures ?? [])
        .filter((failure) => failure.block === block)
        .map(({ cause }) => `Failed on ${device}: ${sentence(cause)}`),
    error: device ? error : null,
  };
}

export type Live = ReturnType<typeof useLive>;
