import { SimpleGrid, Stack } from "@mantine/core";
import { api } from "@/api/client";
import { useMay } from "@/api/session";
import { PageHeader } from "@/components/layout";
import { Loaded } from "@/components/states";
import { RolloutBadge } from "@/components/status";
import { at, failedCount, REFRESH_MS, type Rollout } from "../rollout";
import { Actions } from "./Actions";
import { Executions, Failures } from "./Executions";
import { Gates } from "./Gates";
import { Notice } from "./Notice";
import { History, PlanFacts } from "./PlanFacts";
import { Progress } from "./Progress";
import { Timeline } from "./Timeline";

const subtitle = ({ artifact_label, rolls_back, plan }: Rollout) =>
  !rolls_back && [artifact_label, plan.description].filter(Boolean).join(" · ");

export default function RolloutPage({ name }: { name: string }) {
  const found = api.useQuery("get", "/rollouts/{name}", at(name), { refetchInterval: REFRESH_MS });
  const mayAct = useMay("operator");
  return (
    <>
      <PageHeader
        title={name}
        parent={{ label: "Rollouts", href: "/rollouts" }}
        badge={found.data && <RolloutBadge rollout={found.data} />}
        description={found.data && subtitle(found.data)}
      >
        {mayAct && found.data && <Actions rollout={found.data} />}
      </PageHeader>
      <Loaded query={found}>
        {(rollout) => (
          <Stack gap="sm">
            <Notice rollout={rollout} />
            <Progress rollout={rollout} />
            {rollout.plan.gates && <Gates rollout={rollout} />}
            <SimpleGrid cols={{ base: 1, lg: failedCount(rollout) ? 2 : 1 }} spacing="sm">
              <Timeline name={name} isRunning={rollout.status === "running"} />
              {failedCount(rollout) > 0 && <Failures name={name} />}
            </SimpleGrid>
            <Executions rollout={rollout} />
            <SimpleGrid cols={{ base: 1, md: 2 }} spacing="sm">
              <PlanFacts rollout={rollout} />
              <History name={name} />
            </SimpleGrid>
          </Stack>
        )}
      </Loaded>
    </>
  );
}
