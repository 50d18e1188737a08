import { Checkbox, Stack, Text } from "@mantine/core";
import { api } from "@/api/client";
import { exactDuration } from "@/format/exactDuration";
import { faultAt, type PlanProps, Typed } from "../fields";
import { type Plan, type Watch, watchText } from "../plan";
import { WatchFields } from "../WatchFields";

export function GateFields({ plan: { gates, artifact }, change, refusal }: PlanProps) {
  const remembered = api.useQuery("get", "/watched-metrics").data ?? [];
  const edit = (part: Plan["gates"]) => change({ gates: { ...gates, ...part } });
  return (
    <Stack gap="sm">
      {artifact ? (
        <Text size="sm">
          In each wave, gates compare the updated devices with the rest: failures, silence, reconnects and
          alarms. If they are worse off, the rollout halts.
        </Text>
      ) : (
        <Checkbox
          label="Halt if updated devices are worse off than the rest"
          description="Gates compare their failures, silence, reconnects and alarms."
          checked={!!gates}
          onChange={(event) => change({ gates: event.target.checked ? {} : null })}
        />
      )}
      {artifact && (
        <Checkbox
          label="Roll back when a gate halts it"
          checked={gates?.roll_back ?? true}
          onChange={(event) => edit({ roll_back: event.target.checked })}
        />
      )}
      {(gates || artifact) && (
        <>
          <WatchFields
            label="Also watch these metrics"
            description={remembered
              .map(
                ({ device_type, watch }) =>
                  `Always watched on ${device_type ?? "devices of no type"}: ${watch.map(watchText).join(", ")}.`,
              )
              .slice(0, 3)
              .join(" ")}
            watch={(gates?.watch ?? []) as Watch[]}
            onChange={(watch) => edit({ watch })}
          />
          <Typed
            label="How long an install may keep a device silent"
            placeholder="A quarter of the soak"
            maw={340}
            error={faultAt("gates.restart_time", refusal)}
            value={exactDuration(gates?.restart_time)}
            onChange={(restart_time) => edit({ restart_time })}
          />
        </>
      )}
    </Stack>
  );
}
