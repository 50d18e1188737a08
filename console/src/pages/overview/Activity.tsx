import { Box, Group, Stack, Text } from "@mantine/core";
import { CircleCheck, Rocket } from "lucide-react";
import { api, type Schemas } from "@/api/client";
import { AlarmTable } from "@/components/AlarmTable";
import { href } from "@/components/address";
import { Card } from "@/components/layout";
import { OperatorLink, TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { RolloutBadge, RolloutBar } from "@/components/status";
import { formatNumber } from "@/format/numbers";

const ROWS = 5;

const seeAll = (to: string, words: string) => (
  <Box fz="sm">
    <TextLink to={to}>{words}</TextLink>
  </Box>
);

export function OpenAlarms() {
  const alarms = api.useQuery("get", "/alarms", {
    params: { query: { status: ["raised", "acknowledged"], limit: ROWS } },
  });
  return (
    <Card flush title="Open alarms" actions={seeAll("/alarms", "All alarms")}>
      <Loaded query={alarms}>
        {({ items }) =>
          items.length ? (
            <AlarmTable alarms={items} without={["Status"]} />
          ) : (
            <Empty icon={CircleCheck} color="green" title="All quiet">
              No alarm is open.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

const isSettled = (rollout: Schemas["Progress"]) => !!(rollout.finished_at || rollout.rolled_back_by);

export function Rollouts() {
  const rollouts = api.useQuery("get", "/rollouts", {}, { refetchInterval: 2000 });
  return (
    <Card title="Rollouts" actions={seeAll("/rollouts", "All rollouts")}>
      <Loaded query={rollouts}>
        {({ items }) =>
          items.length ? (
            <Stack gap="md" pt={4}>
              {items
                .toSorted((a, b) => Number(isSettled(a)) - Number(isSettled(b)))
                .slice(0, ROWS)
                .map((rollout) => (
                  <div key={rollout.name}>
                    <Group gap="xs" mb={6} fz="sm">
                      <TextLink to={href.rollout(rollout.name)}>{rollout.name}</TextLink>
                      <RolloutBadge rollout={rollout} />
                      <Text size="xs" c="dimmed" ml="auto" className="numeric">
                        {formatNumber(rollout.counts.succeeded)} of {formatNumber(rollout.total)}
                      </Text>
                    </Group>
                    <RolloutBar counts={rollout.counts} total={rollout.total} />
                    {rollout.halted && (
                      <Text size="xs" c="dimmed" mt={4} lineClamp={2}>
                        {rollout.reason}
                      </Text>
                    )}
                  </div>
                ))}
            </Stack>
          ) : (
            <Empty icon={Rocket} title="No rollouts yet">
              <OperatorLink to="/rollouts/new">Start a rollout</OperatorLink> to update devices in waves.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
