import { SimpleGrid } from "@mantine/core";
import { useEffect, useState } from "react";
import { api, lostSince } from "@/api/client";
import { href } from "@/components/address";
import { Stat } from "@/components/layout";
import { formatCompact, formatNumber, formatValue } from "@/format/numbers";
import { SECOND } from "@/format/time";
import { counted } from "@/format/words";

const ONLINE = "connectivity.connected:true";
const RATE_SAMPLES = 6;

function IngestRate() {
  const { data, dataUpdatedAt: time } = api.useQuery(
    "get",
    "/ingest",
    {},
    { refetchInterval: 2 * SECOND, gcTime: 0 },
  );
  const [samples, setSamples] = useState<{ time: number; readings: number }[]>([]);
  const readings = data?.readings;
  useEffect(() => {
    // The count falls when the server starts again.
    if (readings !== undefined)
      setSamples((old) =>
        [...old.filter((each) => each.readings <= readings), { time, readings }].slice(-RATE_SAMPLES),
      );
  }, [readings, time]);
  const [first, last] = [samples[0], samples.at(-1)];
  const rate =
    first && last && last.time > first.time
      ? ((last.readings - first.readings) * SECOND) / (last.time - first.time)
      : null;
  const hint =
    data &&
    [
      counted(data.connections, "connection"),
      ...(data.refused ? [`${formatNumber(data.refused)} refused`] : []),
    ].join(", ");
  return (
    <Stat
      label="Readings per second"
      value={rate === null ? "–" : formatCompact(Number(rate.toFixed(rate < 10 ? 1 : 0)))}
      hint={hint}
    />
  );
}

export function Figures({ devices }: { devices: number }) {
  const online = api.useQuery("get", "/devices", { params: { query: { query: ONLINE, limit: 0 } } });
  const alarms = api.useQuery("get", "/alarms/counts", {
    params: { query: { status: ["raised", "acknowledged"] } },
  }).data;
  const rollouts = api.useQuery("get", "/rollouts", {
    params: { query: { status: ["running", "paused"], limit: 1000 } },
  }).data?.items;
  const alarmCount = (status?: string) =>
    alarms?.reduce((sum, each) => sum + (!status || each.status === status ? each.count : 0), 0);
  const running = rollouts?.filter((rollout) => rollout.status === "running").length;
  const stopped = rollouts?.filter(
    (rollout) => rollout.status === "paused" && !rollout.rolled_back_by,
  ).length;
  return (
    <SimpleGrid cols={{ base: 2, md: 4 }} spacing="sm" className={lostSince.useValue() ? "stale" : undefined}>
      <Stat
        label="Devices online"
        value={formatValue(online.data?.total)}
        hint={`of ${formatNumber(devices)}`}
        href={href.devices(ONLINE)}
      />
      <IngestRate />
      <Stat
        label="Open alarms"
        value={formatValue(alarmCount())}
        hint={`${formatValue(alarmCount("raised"))} unacknowledged`}
        href="/alarms"
      />
      <Stat
        label="Running rollouts"
        value={formatValue(running)}
        hint={stopped ? `${stopped} paused or halted` : "None paused or halted"}
        href="/rollouts"
      />
    </SimpleGrid>
  );
}
