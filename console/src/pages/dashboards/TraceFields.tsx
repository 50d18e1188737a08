import { Button, Group, Select, Stack, TextInput } from "@mantine/core";
import { Plus, X } from "lucide-react";
import { MetricInput, useMetricInfo } from "@/charts/metrics";
import { AGGREGATES, describeTrace } from "@/charts/traces";
import { IconButton } from "@/components/IconButton";
import type { Panel } from "./design";
import { choices } from "./fields";

type Trace = Panel["traces"][number];

export const NEW_TRACE: Trace = {
  metric: "",
  agg: "avg",
  label: null,
  unit: null,
  axis: null,
  shape: "line",
};

const AXES = choices({ 1: "1, left", 2: "2, right", 3: "3, left", 4: "4, right" });
const SHAPES = choices({ line: "Line", area: "Area", bars: "Bars", steps: "Steps" });

export function TraceFields({
  panel: { kind, traces },
  onChange,
}: {
  panel: Panel;
  onChange: (traces: Trace[]) => void;
}) {
  const info = useMetricInfo();
  return (
    <Stack gap="xs">
      {traces.map((trace, index) => {
        const change = (part: Partial<Trace>) => onChange(traces.with(index, { ...trace, ...part }));
        const defaults = describeTrace({ ...trace, label: null, unit: null }, info);
        return (
          <Group key={index} role="group" aria-label={`Metric ${index + 1}`} gap="xs" align="flex-end">
            <MetricInput
              flex="3 1 160px"
              label="Metric"
              value={trace.metric}
              onChange={(metric) => change({ metric })}
            />
            <Select
              flex="1 1 110px"
              label="Aggregate"
              data={choices(AGGREGATES)}
              value={trace.agg}
              onChange={(agg) => change({ agg: agg as Trace["agg"] })}
            />
            <TextInput
              flex="2 1 120px"
              label="Label"
              placeholder={trace.metric && defaults.label}
              value={trace.label ?? ""}
              onChange={(event) => change({ label: event.target.value || null })}
            />
            <TextInput
              flex="1 1 60px"
              label="Unit"
              placeholder={defaults.unit ?? ""}
              value={trace.unit ?? ""}
              onChange={(event) => change({ unit: event.target.value || null })}
            />
            {kind === "chart" && (
              <>
                <Select
                  flex="1 1 100px"
                  label="Y axis"
                  placeholder="By unit"
                  clearable
                  data={AXES}
                  value={trace.axis?.toString() ?? null}
                  onChange={(axis) => change({ axis: Number(axis) || null })}
                />
                <Select
                  flex="1 1 90px"
                  label="Shape"
                  data={SHAPES}
                  value={trace.shape}
                  onChange={(shape) => change({ shape: shape as Trace["shape"] })}
                />
              </>
            )}
            {traces.length > 1 && (
              <IconButton
                icon={X}
                label="Remove metric"
                size={36}
                onClick={() => onChange(traces.toSpliced(index, 1))}
              />
            )}
          </Group>
        );
      })}
      {kind !== "top" && (
        <Button
          variant="subtle"
          size="compact-sm"
          w="fit-content"
          leftSection={<Plus />}
          onClick={() => onChange([...traces, NEW_TRACE])}
        >
          Add metric
        </Button>
      )}
    </Stack>
  );
}
