import { Badge, Box, Grid, Group, Stack, Text, UnstyledButton } from "@mantine/core";
import { CircleAlert, CircleCheck, CircleDashed, CircleMinus, CircleX, type LucideIcon } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import { useMetricInfo } from "@/charts/metrics";
import { Ago } from "@/components/Ago";
import { Card } from "@/components/layout";
import { Loaded } from "@/components/states";
import { humanize } from "@/format/words";
import { at, isOver, REFRESH_MS, type Rollout } from "../rollout";
import { Evidence } from "./Evidence";
import classes from "./Rollout.module.css";

type Finding = Schemas["Finding"];

/** The gravest first. */
const STATES: Record<Finding["state"], [words: string, color: string, icon: LucideIcon]> = {
  failed: ["Failed", "red", CircleX],
  suspect: ["In doubt", "yellow", CircleAlert],
  overridden: ["Overridden", "violet", CircleMinus],
  clear: ["Clear", "green", CircleCheck],
  no_data: ["No data yet", "gray", CircleDashed],
};
const OUTCOMES = { watching: "blue", waiting: "yellow", passed: "green", failed: "red" };

const gravity = (finding: Finding) => Object.keys(STATES).indexOf(finding.state);
const subject = (finding: Finding) => `${finding.kind}:${finding.metric}`;

/** A metric has a gate for each direction, and the graver speaks for both. Only trouble changes the order. */
function gravest(findings: Finding[]) {
  const trouble = (finding: Finding) => Math.min(gravity(finding), 2);
  return [...new Set(findings.map(subject))]
    .map((each) =>
      findings.filter((one) => subject(one) === each).reduce((a, b) => (gravity(b) < gravity(a) ? b : a)),
    )
    .sort((a, b) => trouble(a) - trouble(b) || Number(!a.metric) - Number(!b.metric));
}

function Gate({ finding, isShown, onClick }: { finding: Finding; isShown: boolean; onClick: () => void }) {
  const info = useMetricInfo();
  const [words, color, Icon] = STATES[finding.state];
  return (
    <UnstyledButton className={classes.gate} aria-pressed={isShown} onClick={onClick}>
      <Icon color={`var(--mantine-color-${color}-text)`} />
      <Box component="span" flex={1}>
        <Group component="span" justify="space-between" gap="xs" fz="sm" fw={500}>
          {finding.metric ? info(finding.metric).label : humanize(finding.kind)}
          <Text span size="xs" fw={500} c={color}>
            {words}
          </Text>
        </Group>
        <Text span display="block" size="xs" c="dimmed">
          {finding.summary}
        </Text>
      </Box>
    </UnstyledButton>
  );
}

export function Gates({ rollout }: { rollout: Rollout }) {
  const report = api.useQuery("get", "/rollouts/{name}/gates", at(rollout.name), {
    refetchInterval: REFRESH_MS,
  });
  const [chosen, setChosen] = useState<string>();
  const outcome = report.data?.verdict.outcome;
  const isLive = !isOver(rollout) && !rollout.halted && !rollout.rolled_back_by;
  const isStale = !isLive && (outcome === "watching" || outcome === "waiting");
  return (
    <Card
      title="Health gates"
      actions={
        outcome && (
          <Badge color={isStale ? "gray" : OUTCOMES[outcome]}>
            {isStale ? "Undecided" : humanize(outcome)}
          </Badge>
        )
      }
    >
      <Loaded query={report}>
        {({ verdict, overrides }) => {
          const findings = gravest(verdict.findings);
          const shown = findings.find((finding) => subject(finding) === chosen) ?? findings[0];
          return (
            <Stack gap="sm">
              {!rollout.halted && !isStale && (
                <Text size="sm">
                  {verdict.summary}{" "}
                  {isLive && verdict.next_look_at && (
                    <Text span inherit c="dimmed">
                      Next look <Ago time={verdict.next_look_at} />.
                    </Text>
                  )}
                </Text>
              )}
              <Grid gutter="lg">
                <Grid.Col span={{ base: 12, md: 4.5 }}>
                  {findings.map((finding) => (
                    <Gate
                      key={subject(finding)}
                      finding={finding}
                      isShown={finding === shown}
                      onClick={() => setChosen(subject(finding))}
                    />
                  ))}
                </Grid.Col>
                <Grid.Col span={{ base: 12, md: 7.5 }}>
                  {shown && (
                    <Evidence key={subject(shown)} rollout={rollout} verdict={verdict} finding={shown} />
                  )}
                </Grid.Col>
              </Grid>
              {overrides.map(({ time, actor, wave, reason }) => (
                <Text key={time} size="sm" c="violet" style={{ overflowWrap: "anywhere" }}>
                  {actor} overrode the gates in wave {wave + 1}, <Ago time={time} />: {reason}
                </Text>
              ))}
            </Stack>
          );
        }}
      </Loaded>
    </Card>
  );
}
