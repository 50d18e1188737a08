import { Alert, Text } from "@mantine/core";
import { Info, OctagonX } from "lucide-react";
import { api } from "@/api/client";
import { href } from "@/components/address";
import { TextLink } from "@/components/links";
import { formatNumber } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { counted, sentence } from "@/format/words";
import { at, failedCount, isOver, REFRESH_MS, type Rollout } from "../rollout";

function RolledBack({ by }: { by: string }) {
  const { data } = api.useQuery("get", "/rollouts/{name}", at(by), { refetchInterval: REFRESH_MS });
  return (
    <Text size="sm" mt={4}>
      Rolled back by <TextLink to={href.rollout(by)}>{by}</TextLink>
      {data && `: done on ${formatNumber(data.counts.succeeded)} of ${counted(data.total, "device")}`}
      {data && failedCount(data) > 0 && `, failed on ${formatNumber(failedCount(data))}`}.
    </Text>
  );
}

/** Why it is not simply running, and what can be done. */
export function Notice({ rollout }: { rollout: Rollout }) {
  const { halted, aborted, reason, opens_at, rolled_back_by, rolls_back, counts, waiting } = rollout;
  if (!reason && !opens_at && !rolled_back_by && !rolls_back) return null;
  const title = halted
    ? "A gate halted this release"
    : aborted && "Too many devices failed, so it was canceled";
  return (
    <Alert
      color={title ? "red" : "blue"}
      icon={title ? <OctagonX /> : <Info />}
      title={title}
      py="sm"
      style={{ overflowWrap: "anywhere" }}
    >
      {/* A gate's reason begins with a metric's name, which keeps its case. */}
      {reason && reason !== "rolled back" && <Text size="sm">{halted ? reason : sentence(reason)}</Text>}
      {opens_at && <Text size="sm">Devices may start from {formatTime(opens_at)}.</Text>}
      {rolled_back_by && <RolledBack by={rolled_back_by} />}
      {halted && !rolled_back_by && !isOver(rollout) && (
        <Text size="sm" mt={4}>
          It is on {counted(counts.succeeded, "device")}, and held back from{" "}
          {formatNumber(waiting + counts.queued)}. {rollout.plan.artifact ? "Roll it back" : "Cancel it"}, or
          override the gates if this was meant.
        </Text>
      )}
      {rolls_back && (
        <Text size="sm">
          This returns devices to what they ran before{" "}
          <TextLink to={href.rollout(rolls_back)}>{rolls_back}</TextLink>.
        </Text>
      )}
    </Alert>
  );
}
