import { Box, Group, Progress, Stack, Text } from "@mantine/core";
import { Fragment, type ReactNode } from "react";
import type { Schemas } from "@/api/client";
import { Facts } from "@/components/layout";
import { exactDuration } from "@/format/exactDuration";
import { formatNumber } from "@/format/numbers";
import { formatDuration } from "@/format/time";
import { counted } from "@/format/words";
import { someOf } from "@/selection/NameReport";
import { planFacts } from "../plan";

type Outlook = Schemas["Outlook"];

const MOST_NAMES = 8;

/** Lines break between names, and not at their hyphens. */
function Names({ sample, count }: { sample: string[]; count: number }) {
  const shown = sample.slice(0, MOST_NAMES);
  return [...shown, ...(count > shown.length ? ["…"] : [])].map((name, place, all) => (
    <Fragment key={name}>
      <span style={{ display: "inline-block" }}>{place < all.length - 1 ? `${name},` : name}</span>{" "}
    </Fragment>
  ));
}

function Share({ color, title, children }: { color: string; title: string; children?: ReactNode }) {
  return (
    <Group gap={8} align="flex-start" wrap="nowrap">
      <Box w={8} h={8} mt={5} bdrs={2} flex="none" bg={`${color}.6`} />
      <Box miw={0} style={{ overflowWrap: "anywhere" }}>
        <Text size="sm" fw={500}>
          {title}
        </Text>
        <Text size="xs" c="dimmed">
          {children}
        </Text>
      </Box>
    </Group>
  );
}

function Unknown({ side, report }: { side: string; report: Schemas["ListReport"] | null }) {
  if (!report?.unknown_count) return null;
  return (
    <Share
      color="orange"
      title={`${formatNumber(report.unknown_count)} of ${counted(report.count, "name")} to ${side} unknown`}
    >
      {someOf(report.unknown, report.unknown_count)}
    </Share>
  );
}

/** Who is in, who is excluded, and which listed names are unknown. */
export function Audience({ selection, outlook }: { selection: Outlook["selection"]; outlook?: Outlook }) {
  const { count, sample } = outlook ?? selection;
  const { excluded } = selection;
  const unfit = outlook?.unfit ?? 0;
  const shares = Object.entries({ blue: count, gray: excluded, yellow: unfit });
  return (
    <Stack gap="xs">
      <Text fz={26} fw={600} lh={1.1} lts={-0.5}>
        {counted(count, "device")}
      </Text>
      <Progress.Root size={6} aria-hidden>
        {shares.map(([color, size]) => (
          <Progress.Section
            key={color}
            withAria={false}
            color={`${color}.6`}
            value={(100 * size) / (count + excluded + unfit || 1)}
          />
        ))}
      </Progress.Root>
      <Share color="blue" title={`${formatNumber(count)} in`}>
        <Names sample={sample} count={count} />
      </Share>
      {selection.exclude && (
        <Share color="gray" title={`${formatNumber(excluded)} excluded`}>
          <Names sample={selection.excluded_sample} count={excluded} />
        </Share>
      )}
      {unfit > 0 && (
        <Share color="yellow" title={`${formatNumber(unfit)} left out`}>
          The artifact does not fit their type.
        </Share>
      )}
      <Unknown side="exclude" report={selection.exclude} />
      <Unknown side="include" report={selection.include} />
    </Stack>
  );
}

/** How it would run. */
export function Course({ outlook: { plan, waves, duration } }: { outlook: Outlook }) {
  const steps = plan.waves.map(({ soak, approval }, index): [string, string] => [
    `Wave ${index + 1}`,
    waves[index]
      ? `${counted(waves[index], "device")}${soak ? `, ${exactDuration(soak)} soak` : ""}${approval ? ", approval" : ""}`
      : "No device is left for it",
  ]);
  return (
    <Box pt="md" style={{ borderTop: "1px solid var(--line)" }}>
      <Facts
        facts={[...steps, ["Takes at least", !!duration && formatDuration(duration)], ...planFacts(plan)]}
      />
    </Box>
  );
}
