import { Badge, Group, Stack, Text } from "@mantine/core";
import { api, type Schemas } from "@/api/client";
import type { Line } from "@/charts/lines";
import { TimeChart } from "@/charts/TimeChart";
import { Ago } from "@/components/Ago";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { RolloutBar } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { humanize, sentence } from "@/format/words";
import { at, isOver, type Rollout } from "./rollout";

const PHASES: Record<Schemas["Phase"], [words: string, color: string]> = {
  filling: ["Updating", "blue"],
  soaking: ["Soaking", "blue"],
  checking: ["With the gates", "blue"],
  approval: ["Needs approval", "yellow"],
  passed: ["Passed", "green"],
};
/** Places in the charts' palette that match the statuses' badges. */
const COLORS = { in_progress: 0, succeeded: 2, failed: 7, rejected: 1, timed_out: 5 };

export function Waves({ rollout }: { rollout: Rollout }) {
  return (
    <Card title="Waves">
      <Stack gap="md">
        {rollout.waves.map(({ index, size, phase, counts }) => {
          const open = rollout.wave?.index === index && phase !== "passed" ? rollout.wave : null;
          const stopped =
            open && (rollout.halted ? ["Halted", "red"] : isOver(rollout) && ["Stopped", "gray"]);
          const [words, color] = stopped || (phase ? PHASES[phase] : ["Not begun", "gray"]);
          return (
            <div key={index}>
              <Group gap="xs" mb={6}>
                <Text size="sm" fw={500}>
                  Wave {index + 1}
                </Text>
                <Badge color={color}>{words}</Badge>
                <Text size="xs" c="dimmed" ml="auto">
                  {formatNumber(counts.succeeded)} of {formatNumber(size)} succeeded
                </Text>
              </Group>
              <RolloutBar counts={counts} total={Math.max(1, size)} />
              {open && !stopped && (
                <Text size="xs" c="dimmed" mt={4}>
                  {phase === "soaking" && open.soak_ends_at ? (
                    <>
                      The soak ends <Ago time={open.soak_ends_at} />.
                    </>
                  ) : (
                    sentence(open.waiting_for ?? "")
                  )}
                </Text>
              )}
            </div>
          );
        })}
      </Stack>
    </Card>
  );
}

export function Timeline({ rollout }: { rollout: Rollout }) {
  const timeline = api.useQuery("get", "/rollouts/{name}/timeline", at(rollout.name));
  return (
    <Card title="Progress over time">
      <Loaded query={timeline}>
        {({ time, reached }) => {
          const lines = Object.entries(COLORS).flatMap(([status, color]): Line[] => {
            const value = reached[status];
            return value?.at(-1)
              ? [
                  {
                    label: status === "in_progress" ? "Started" : humanize(status),
                    time,
                    value,
                    color,
                    axis: "Devices",
                    shape: status === "succeeded" ? "area" : "line",
                    continuous: true,
                  },
                ]
              : [];
          });
          return lines.length ? (
            <TimeChart label="Progress over time" lines={lines} height={190} />
          ) : (
            <Empty title="No device has started yet">Devices start when they next check in.</Empty>
          );
        }}
      </Loaded>
    </Card>
  );
}
