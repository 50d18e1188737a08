import { Badge, Progress } from "@mantine/core";
import type { Schemas } from "@/api/client";
import { formatNumber } from "@/format/numbers";
import { humanize } from "@/format/words";

/** One colour for each state, whether of an alarm, a rollout, an execution or a command. Others are grey. */
const COLORS: Record<string, string> = {
  critical: "red",
  major: "orange",
  minor: "yellow",
  warning: "blue",
  raised: "red",
  acknowledged: "blue",
  running: "blue",
  paused: "yellow",
  halted: "red",
  rolled_back: "orange",
  completed: "green",
  in_progress: "blue",
  succeeded: "green",
  failed: "red",
  rejected: "orange",
  timed_out: "orange",
  online: "green",
};

export const statusColor = (status: string) => COLORS[status] ?? "gray";

export const StatusBadge = ({ status }: { status: string }) => (
  <Badge color={statusColor(status)}>{humanize(status)}</Badge>
);

export const RolloutBadge = ({ rollout }: { rollout: Schemas["Progress"] }) => (
  <StatusBadge status={rollout.rolled_back_by ? "rolled_back" : rollout.halted ? "halted" : rollout.status} />
);

const SHOWN = ["succeeded", "failed", "rejected", "timed_out", "in_progress"] as const;

export function RolloutBar({ counts, total }: { counts: Schemas["Counts"]; total: number }) {
  const shown = SHOWN.filter((status) => counts[status]);
  const summary =
    shown.map((status) => `${humanize(status)}: ${formatNumber(counts[status])}`).join(", ") || "Not started";
  return (
    <Progress.Root size={6} role="img" aria-label={summary} title={summary}>
      {shown.map((status) => (
        <Progress.Section
          key={status}
          withAria={false}
          value={(100 * counts[status]) / total}
          color={`${statusColor(status)}.6`}
        />
      ))}
    </Progress.Root>
  );
}
