import { Badge, Box, Group, Text } from "@mantine/core";
import type { Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { Card } from "@/components/layout";
import { RolloutBar } from "@/components/status";
import { exactDuration } from "@/format/exactDuration";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { failedCount, isOver, type Rollout } from "../rollout";
import { Figure } from "./Figure";
import classes from "./Rollout.module.css";

const PHASES: Record<Schemas["Phase"], [words: string, color: string]> = {
  filling: ["Updating", "blue"],
  soaking: ["Soaking", "blue"],
  checking: ["With the gates", "blue"],
  approval: ["Needs approval", "yellow"],
  passed: ["Passed", "green"],
};

function stopOf(rollout: Rollout) {
  if (rollout.halted) return ["Halted", "red"];
  if (isOver(rollout) || rollout.rolled_back_by) return ["Stopped", "gray"];
  if (rollout.status === "scheduled") return ["Scheduled", "gray"];
  return rollout.status === "paused" ? ["Paused", "yellow"] : null;
}

function Wave({
  rollout,
  wave: { index, size, phase, counts },
}: {
  rollout: Rollout;
  wave: Schemas["WaveProgress"];
}) {
  const open = rollout.wave?.index === index && phase !== "passed" ? rollout.wave : null;
  const stop = open && stopOf(rollout);
  const [words, color] = stop ?? (phase ? PHASES[phase] : ["Not begun", "gray"]);
  const { soak, approval } = rollout.plan.waves[index] ?? {};
  function note() {
    if (!open || stop)
      return [
        soak && `${exactDuration(soak)} soak`,
        approval && (soak ? "approval" : "Ends with an approval"),
      ]
        .filter(Boolean)
        .join(", then ");
    if (phase !== "soaking") return open.waiting_for && sentence(`Waits for ${open.waiting_for}`);
    return (
      <>
        The soak ends <Ago time={open.soak_ends_at} />.
      </>
    );
  }
  return (
    <Box
      component="li"
      aria-current={open ? "step" : undefined}
      style={{ "--tone": `var(--mantine-color-${color}-text)` }}
    >
      <Group gap="xs" mb={8} wrap="nowrap">
        <Text size="sm" fw={600}>
          Wave {index + 1}
        </Text>
        <Badge color={color} ml="auto">
          {words}
        </Badge>
      </Group>
      <RolloutBar counts={counts} total={Math.max(1, size)} />
      <Text size="xs" mt={8}>
        {phase
          ? `${formatNumber(counts.succeeded)} of ${formatNumber(size)} updated`
          : counted(size, "device")}
      </Text>
      <Text size="xs" c="dimmed" style={{ overflowWrap: "anywhere" }}>
        {note()}
      </Text>
    </Box>
  );
}

const parts = (counts: Record<string, number>) =>
  Object.entries(counts)
    .filter(([, count]) => count)
    .map(([words, count]) => `${formatNumber(count)} ${words}`)
    .join(", ");

export function Progress({ rollout }: { rollout: Rollout }) {
  const { counts, total, waiting, waves, rate_per_minute: rate, estimated_end: end } = rollout;
  const failed = failedCount(rollout);
  return (
    <Card>
      <div className={classes.figures}>
        <Figure
          label={rollout.rolls_back ? "Rolled back" : "Updated"}
          value={formatNumber(counts.succeeded)}
          hint={`of ${counted(total, "device")}`}
        />
        <Figure
          label="In progress"
          value={formatNumber(counts.in_progress)}
          hint={parts({ queued: counts.queued })}
        />
        <Figure
          label="Failed"
          value={formatNumber(failed)}
          color={failed > 0 && "red"}
          hint={parts({ rejected: counts.rejected, "timed out": counts.timed_out })}
        />
        {isOver(rollout) ? (
          <Figure
            label="Left as they were"
            value={formatNumber(counts.canceled + counts.skipped)}
            hint={parts({ canceled: counts.canceled, skipped: counts.skipped })}
          />
        ) : (
          <Figure
            label={rollout.halted ? "Held back" : "Not yet released"}
            value={formatNumber(waiting)}
            hint={parts({ "a minute": rate ?? 0, canceled: counts.canceled, skipped: counts.skipped })}
          />
        )}
        {end && <Figure label="Should end" value={<Ago time={end} />} />}
      </div>
      {waves.length ? (
        <ol className={classes.waves} aria-label="Waves">
          {waves.map((wave) => (
            <Wave key={wave.index} rollout={rollout} wave={wave} />
          ))}
        </ol>
      ) : (
        <Box mt="md">
          <RolloutBar counts={counts} total={total} />
        </Box>
      )}
    </Card>
  );
}
