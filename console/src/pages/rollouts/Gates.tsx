import { Badge, Grid, Group, NavLink, Text } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import type { Line } from "@/charts/lines";
import { useMetricInfo } from "@/charts/metrics";
import { TimeChart } from "@/charts/TimeChart";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { counted, humanize } from "@/format/words";
import { at, REFRESH_MS, type Rollout } from "./rollout";

type Finding = Schemas["Finding"];

/** The gravest first. */
const STATES: Record<Finding["state"], string> = {
  failed: "red",
  suspect: "yellow",
  overridden: "violet",
  clear: "green",
  no_data: "gray",
};
const OUTCOMES = { watching: "blue", waiting: "yellow", passed: "green", failed: "red" };

const gravity = (finding: Finding) => Object.keys(STATES).indexOf(finding.state);

function Comparison({ name, finding }: { name: string; finding: Finding }) {
  const query = { metric: finding.metric, wave: finding.wave };
  const comparison = api.useQuery(
    "get",
    "/rollouts/{name}/gates/series",
    { params: { path: { name }, query } },
    { placeholderData: keepPreviousData },
  );
  const info = useMetricInfo();
  return (
    <Loaded query={comparison}>
      {({ metric, time, updated, others, started_at, wave }) => {
        if (!started_at || !time.length)
          return (
            <Empty title="Nothing to compare yet">
              The chart begins when a device has started the update.
            </Empty>
          );
        const { label, unit } = metric ? info(metric) : { label: "Share of devices heard from", unit: null };
        const line = (who: string, curve: Schemas["Curve"], color: number): Line => ({
          label: `${who} (${counted(curve.devices, "device")})`,
          time,
          value: curve.median,
          min: curve.low,
          max: curve.high,
          unit,
          color,
          continuous: true,
        });
        return (
          <>
            <Text size="xs" c="dimmed">
              {label}
              {metric && ": the median device, and the middle 80% of devices"}
            </Text>
            <TimeChart
              label={`${label}, updated devices against the rest`}
              height={250}
              lines={[line(`Wave ${wave + 1}`, updated, 1), line("Not updated", others, 0)]}
              marks={[{ kind: "update", time: Date.parse(started_at), label: `Wave ${wave + 1} began` }]}
            />
          </>
        );
      }}
    </Loaded>
  );
}

export function Gates({ rollout: { name, halted } }: { rollout: Rollout }) {
  const report = api.useQuery("get", "/rollouts/{name}/gates", at(name), { refetchInterval: REFRESH_MS });
  const [chosen, setChosen] = useState<string>();
  const outcome = report.data?.verdict.outcome;
  return (
    <Card
      title="Health gates"
      actions={outcome && <Badge color={OUTCOMES[outcome]}>{humanize(outcome)}</Badge>}
    >
      <Loaded query={report}>
        {({ verdict }) => {
          const findings = verdict.findings.toSorted(
            (a, b) => gravity(a) - gravity(b) || Number(!a.metric) - Number(!b.metric),
          );
          const shown = findings.find((finding) => finding.gate === chosen) ?? findings[0];
          return (
            <>
              {!halted && (
                <Text size="sm" mb="sm">
                  {verdict.summary}
                </Text>
              )}
              <Grid gutter="md">
                <Grid.Col span={{ base: 12, md: 5 }}>
                  {findings.map((finding) => (
                    <NavLink
                      key={finding.gate}
                      component="button"
                      py={5}
                      bdrs="sm"
                      bg={finding === shown ? "var(--hover)" : undefined}
                      aria-pressed={finding === shown}
                      onClick={() => setChosen(finding.gate)}
                      label={
                        <Group justify="space-between" component="span" fw={500}>
                          {finding.metric
                            ? `${finding.metric}, ${finding.gate.split(":")[0]}`
                            : humanize(finding.kind)}
                          <Badge component="span" color={STATES[finding.state]}>
                            {humanize(finding.state)}
                          </Badge>
                        </Group>
                      }
                      description={finding === shown && finding.summary}
                    />
                  ))}
                </Grid.Col>
                <Grid.Col span={{ base: 12, md: 7 }}>
                  {shown && <Comparison name={name} finding={shown} />}
                </Grid.Col>
              </Grid>
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
