import { api } from "@/api/client";
import type { Line } from "@/charts/lines";
import { TimeChart } from "@/charts/TimeChart";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { humanize } from "@/format/words";
import { at } from "../rollout";

/** Places in the charts' palette that match the statuses' badges. */
const COLORS = { in_progress: 0, succeeded: 2, failed: 7, rejected: 1, timed_out: 5 };

export function Timeline({ name, isRunning }: { name: string; isRunning: boolean }) {
  const timeline = api.useQuery("get", "/rollouts/{name}/timeline", at(name));
  return (
    <Card title="Progress over time">
      <Loaded query={timeline}>
        {({ time, reached }) => {
          // A rollout that has long stood still would be a flat line with a cliff at its start.
          const moved = Math.max(
            ...Object.values(reached).map((counts) => counts.indexOf(counts.at(-1) ?? 0)),
          );
          const to = isRunning ? null : time[Math.ceil(1.2 * moved) + 3];
          const lines = Object.entries(COLORS)
            .map(
              ([status, color]): Line => ({
                label: status === "in_progress" ? "Started" : humanize(status),
                time,
                value: reached[status] ?? [],
                color,
                axis: "Devices",
                shape: status === "succeeded" ? "area" : "line",
                continuous: true,
              }),
            )
            .filter((line) => line.value.at(-1));
          return lines.length ? (
            <TimeChart label="Progress over time" lines={lines} to={to} height={190} />
          ) : (
            <Empty title="No device has started yet">Devices start when they next check in.</Empty>
          );
        }}
      </Loaded>
    </Card>
  );
}
