import { Alert, SimpleGrid, Stack } from "@mantine/core";
import { Info, OctagonX } from "lucide-react";
import { api } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { href } from "@/components/address";
import { PageHeader, Stat } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Loaded } from "@/components/states";
import { RolloutBadge } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { sentence } from "@/format/words";
import { Actions } from "./Actions";
import { Executions, Failures } from "./Executions";
import { Gates } from "./Gates";
import { History, PlanFacts } from "./PlanFacts";
import { Timeline, Waves } from "./Progress";
import { at, failedCount, isOver, REFRESH_MS, type Rollout } from "./rollout";

function Notice({ rollout }: { rollout: Rollout }) {
  const words =
    rollout.reason ?? (rollout.opens_at && `Devices may start from ${formatTime(rollout.opens_at)}.`);
  const [undone, undoes] = [rollout.rolled_back_by, rollout.rolls_back];
  if (!words && !undone && !undoes) return null;
  return (
    <Alert
      color={rollout.halted ? "red" : "blue"}
      icon={rollout.halted ? <OctagonX /> : <Info />}
      title={rollout.halted && "A gate halted this release"}
      py="sm"
    >
      <p style={{ margin: 0 }}>
        {words}
        {undone && (
          <>
            {" "}
            It is rolled back by <TextLink to={href.rollout(undone)}>{undone}</TextLink>.
          </>
        )}
        {undoes && (
          <>
            {" "}
            This rolls back <TextLink to={href.rollout(undoes)}>{undoes}</TextLink>.
          </>
        )}
      </p>
    </Alert>
  );
}

function Figures({ rollout }: { rollout: Rollout }) {
  const { counts, total, waiting, rate_per_minute: rate, estimated_end: end } = rollout;
  return (
    <SimpleGrid cols={{ base: 2, md: 4 }} spacing="sm">
      <Stat label="Succeeded" value={formatNumber(counts.succeeded)} hint={`of ${formatNumber(total)}`} />
      <Stat
        label="In progress"
        value={formatNumber(counts.in_progress)}
        hint={`${formatNumber(counts.queued)} queued`}
      />
      <Stat label="Failed" value={formatNumber(failedCount(rollout))} hint="With rejected and timed out" />
      <Stat
        label="Not yet released"
        value={formatNumber(waiting)}
        hint={
          !isOver(rollout) &&
          (end ? (
            <>
              Ends about <Ago time={end} />
            </>
          ) : (
            !!rate && `${formatNumber(rate)} a minute`
          ))
        }
      />
    </SimpleGrid>
  );
}

export default function RolloutPage({ name }: { name: string }) {
  const found = api.useQuery("get", "/rollouts/{name}", at(name), { refetchInterval: REFRESH_MS });
  const mayAct = useMay("operator");
  const description = found.data?.plan.description;
  return (
    <>
      <PageHeader
        title={name}
        parent={{ label: "Rollouts", href: "/rollouts" }}
        badge={found.data && <RolloutBadge rollout={found.data} />}
        description={description && sentence(description)}
      >
        {mayAct && found.data && <Actions rollout={found.data} />}
      </PageHeader>
      <Loaded query={found}>
        {(rollout) => (
          <Stack gap="sm">
            <Notice rollout={rollout} />
            <Figures rollout={rollout} />
            {rollout.plan.gates && <Gates rollout={rollout} />}
            <SimpleGrid cols={{ base: 1, md: rollout.waves.length ? 2 : 1 }} spacing="sm">
              {rollout.waves.length > 0 && <Waves rollout={rollout} />}
              <Timeline rollout={rollout} />
            </SimpleGrid>
            {failedCount(rollout) > 0 && <Failures name={name} />}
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
