import { Group, Progress, Select, Stack, Text, useComputedColorScheme } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import type { Line, Mark } from "@/charts/lines";
import { useMetricInfo } from "@/charts/metrics";
import { lineColor } from "@/charts/palette";
import { TimeChart } from "@/charts/TimeChart";
import { href } from "@/components/address";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber, formatValue } from "@/format/numbers";
import { counted } from "@/format/words";
import type { Rollout } from "../rollout";
import { Figure } from "./Figure";
import classes from "./Rollout.module.css";

interface Props {
  rollout: Rollout;
  verdict: Schemas["Verdict"];
  finding: Schemas["Finding"];
}

/** Places in the charts' palette. */
const [UPDATED, OTHERS] = [1, 0];
const SYMPTOMS = {
  failures: "Installs that failed, were rejected or timed out",
  silence: "Devices that went silent",
  reconnects: "Devices that kept reconnecting",
  alarms: "Devices that raised new alarms",
};

const percent = (share: number) => `${formatNumber(100 * share)}%`;

function Comparison({ rollout, verdict, finding }: Props) {
  const [chosenWave, setWave] = useState<string | null>(null);
  const wave = Number(chosenWave ?? finding.wave);
  const comparison = api.useQuery(
    "get",
    "/rollouts/{name}/gates/series",
    { params: { path: { name: rollout.name }, query: { metric: finding.metric, wave } } },
    { placeholderData: keepPreviousData },
  );
  const info = useMetricInfo();
  const { label, unit } = finding.metric ? info(finding.metric) : { label: "Devices heard from", unit: "%" };
  const waves = rollout.waves
    .filter((each) => each.phase)
    .map(({ index }) => ({ value: `${index}`, label: `Wave ${index + 1}` }));
  return (
    <div>
      <Group justify="space-between" gap="xs" mb={4}>
        <Text size="xs" c="dimmed">
          {label}
          {finding.metric && ": the median device, and the middle 80%"}
        </Text>
        {waves.length > 1 && (
          <Select
            size="xs"
            w={100}
            aria-label="Wave to chart"
            data={waves}
            value={`${wave}`}
            onChange={setWave}
          />
        )}
      </Group>
      <Loaded query={comparison}>
        {({ metric, time, updated, others, started_at }) => {
          if (!started_at || !updated.median.some((value) => value !== null))
            return (
              <Empty title="Nothing to compare yet">
                The chart begins when a device of this wave has started the update, and sent readings.
              </Empty>
            );
          const line = (
            who: string,
            { devices, median, low, high }: Schemas["Curve"],
            color: number,
          ): Line => ({
            label: `${who} (${counted(devices, "device")})`,
            time,
            ...(metric
              ? { value: median, min: low, max: high }
              : { value: median.map((share) => share && 100 * share) }),
            unit,
            color,
            continuous: true,
          });
          const marks: Mark[] = [
            { kind: "update", time: Date.parse(started_at), label: `Wave ${wave + 1} began` },
          ];
          if (finding.state === "failed")
            marks.push({ kind: "alarm", time: Date.parse(verdict.judged_at), label: "Halted" });
          return (
            <TimeChart
              label={`${label}, updated devices against the rest`}
              height={250}
              lines={[
                line("Updated", updated, UPDATED),
                ...(others.devices ? [line("The rest", others, OTHERS)] : []),
              ]}
              marks={marks}
            />
          );
        }}
      </Loaded>
    </div>
  );
}

function Change({ finding: { metric, state, updated, others, change, others_change, deviations } }: Props) {
  const { unit } = useMetricInfo()(metric ?? "");
  if (change === null) return null;
  // Both changes are rounded alike, to three digits of the larger.
  const larger = Math.max(Math.abs(change), Math.abs(others_change ?? 0));
  const step = 10 ** (Math.floor(Math.log10(larger || 1)) - 2);
  const signed = (amount: number) => {
    const steps = Math.round(amount / step);
    return ["−", "", "+"][Math.sign(steps) + 1] + formatValue(Math.abs(steps) * step, unit);
  };
  return (
    <div className={classes.figures}>
      <Figure
        label="After the update"
        value={signed(change)}
        color={state === "failed" && "red"}
        hint={`on ${counted(updated, "device")} judged`}
      />
      {others_change !== null && (
        <Figure
          label="Meanwhile, the rest"
          value={signed(others_change)}
          hint={`on ${counted(others, "device")}`}
        />
      )}
      {deviations !== null && (
        <Figure
          label="Difference"
          value={`${Math.abs(deviations).toFixed(1)}×`}
          hint="a device's usual variation"
        />
      )}
    </div>
  );
}

function Shares({ rollout, finding: { kind, updated, affected, others, others_affected } }: Props) {
  const scheme = useComputedColorScheme("light");
  if (!updated)
    return kind === "silence" ? null : (
      <Empty title="Nothing to compare yet">
        This gate needs devices that have run the update for a while.
      </Empty>
    );
  const bars: [label: string, share: number | null | undefined, color: number][] = [
    [`Updated (${formatNumber(affected)} of ${counted(updated, "device")})`, affected / updated, UPDATED],
    kind === "failures"
      ? ["Tolerated", rollout.plan.gates?.tolerated_failures, OTHERS]
      : [`The rest (${counted(others, "device")})`, others_affected, OTHERS],
  ];
  const most = Math.max(0.1, ...bars.map(([, share]) => share ?? 0));
  return (
    <Stack gap="xs">
      <Text size="xs" c="dimmed">
        {SYMPTOMS[kind as keyof typeof SYMPTOMS]}
      </Text>
      {bars.map(
        ([label, share, color]) =>
          share != null && (
            <div key={label}>
              <Group justify="space-between" fz="sm" mb={4}>
                {label}
                <b className="numeric">{percent(share)}</b>
              </Group>
              <Progress aria-hidden size={10} value={(100 * share) / most} color={lineColor(color, scheme)} />
            </div>
          ),
      )}
      {kind === "alarms" && affected > 0 && (
        <Text size="sm">
          <TextLink to={href.alarms({})}>See the alarms</TextLink>
        </Text>
      )}
    </Stack>
  );
}

/** What one gate's verdict rests on: the updated devices against the rest. */
export function Evidence(props: Props) {
  const { kind } = props.finding;
  return (
    <Stack gap="md" pt={6}>
      {kind === "metric" ? <Change {...props} /> : <Shares {...props} />}
      {(kind === "metric" || kind === "silence") && <Comparison {...props} />}
    </Stack>
  );
}
