import {
  Box,
  Button,
  Checkbox,
  Group,
  Modal,
  SegmentedControl,
  Select,
  Stack,
  TextInput,
} from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { ChartLine } from "lucide-react";
import { useMetricInfo } from "@/charts/metrics";
import { describeTrace } from "@/charts/traces";
import { Card } from "@/components/layout";
import { Empty } from "@/components/states";
import { fieldLabel } from "@/selection/fields";
import { QueryInput } from "@/selection/QueryInput";
import type { Panel } from "./design";
import { choices, useFieldChoices } from "./fields";
import { PanelCard } from "./PanelCard";
import { splitOf, type View } from "./panelQuery";
import { NEW_TRACE, TraceFields } from "./TraceFields";

const KINDS = choices({ chart: "Chart", value: "Value", table: "Table", top: "Top list" });
const SIZES = { chart: { w: 6, h: 6 }, value: { w: 3, h: 2 }, table: { w: 6, h: 6 }, top: { w: 3, h: 6 } };
const STEPS = {
  auto: "Automatic",
  raw: "Every reading",
  "10s": "10 seconds",
  "1m": "Minute",
  "5m": "5 minutes",
  "15m": "15 minutes",
  "1h": "Hour",
  "1d": "Day",
  "1w": "Week",
  "1mo": "Month",
};

export const NEW_PANEL: Panel = {
  kind: "chart",
  title: "",
  place: { x: 0, y: 0, ...SIZES.chart },
  traces: [NEW_TRACE],
  query: null,
  by: null,
  every: "auto",
  bands: true,
  compare: false,
  marks: true,
  top: 10,
  order: "highest",
};

interface PanelDialogProps {
  panel: Panel;
  isNew: boolean;
  view: View;
  onChange: (panel: Panel) => void;
  onApply: (panel: Panel) => void;
  onClose: () => void;
}

export function PanelDialog({ panel, isNew, view, onChange, onApply, onClose }: PanelDialogProps) {
  const info = useMetricInfo();
  const fields = useFieldChoices(panel.by ? [panel.by] : []);
  const change = (part: Partial<Panel>) => onChange({ ...panel, ...part });
  const [isChart, split] = [panel.kind === "chart", splitOf(panel)];

  function finished(form: Panel): Panel {
    const traces = form.traces.filter((trace) => trace.metric);
    const by = splitOf(form);
    const title =
      traces.map((trace) => describeTrace(trace, info).label).join(" and ") +
      (by && traces.length ? ` by ${fieldLabel(by).toLowerCase()}` : "");
    return { ...form, traces, title: form.title.trim() || title, query: form.query?.trim() || null };
  }
  function setKind(kind: Panel["kind"]) {
    change({ kind, place: isNew ? { ...panel.place, ...SIZES[kind] } : panel.place });
  }
  const toggle = (name: "bands" | "marks" | "compare", label: string) => (
    <Checkbox
      label={label}
      checked={panel[name]}
      onChange={(event) => change({ [name]: event.target.checked })}
    />
  );
  const result = finished(panel);
  const preview = finished(useDebouncedValue(panel, 250)[0]);
  return (
    <Modal
      opened
      onClose={onClose}
      title={isNew ? "New panel" : "Edit panel"}
      size={960}
      closeOnClickOutside={false}
      closeOnEscape={false}
    >
      <Stack gap="sm">
        <Box h={280}>
          {preview.traces.length ? (
            <PanelCard panel={preview} view={view} />
          ) : (
            <Card>
              <Box py={40}>
                <Empty icon={ChartLine} title="Choose a metric">
                  The panel then shows here, as it will look.
                </Empty>
              </Box>
            </Card>
          )}
        </Box>
        <Group gap="xs" align="flex-end">
          <SegmentedControl
            aria-label="Kind"
            data={KINDS}
            value={panel.kind}
            onChange={(kind) => setKind(kind as Panel["kind"])}
          />
          <TextInput
            flex="1 1 240px"
            label="Title"
            placeholder={result.title}
            value={panel.title}
            onChange={(event) => change({ title: event.target.value })}
          />
        </Group>
        <TraceFields panel={panel} onChange={(traces) => change({ traces })} />
        <Group gap="xs" align="flex-start">
          <QueryInput
            flex="4 1 220px"
            label="Only these devices"
            placeholder="All of the dashboard's"
            value={panel.query ?? ""}
            onChange={(query) => change({ query })}
          />
          {panel.kind !== "value" && (
            <Select
              flex="2 1 130px"
              label="Split by"
              placeholder="All together"
              searchable
              clearable={isChart}
              data={fields}
              value={split}
              onChange={(by) => change({ by })}
            />
          )}
          {split && (
            <>
              <Select
                flex="1 1 100px"
                label="Keep the"
                data={choices({ highest: "Highest", lowest: "Lowest" })}
                value={panel.order}
                onChange={(order) => change({ order: order as Panel["order"] })}
              />
              <TextInput
                type="number"
                flex="1 1 70px"
                label="How many"
                min={1}
                max={1000}
                defaultValue={panel.top}
                onChange={({ target }) =>
                  target.value && target.validity.valid && change({ top: Number(target.value) })
                }
              />
            </>
          )}
          {isChart && (
            <Select
              flex="2 1 130px"
              label="A point per"
              data={choices({ [panel.every]: panel.every, ...STEPS })}
              value={panel.every}
              onChange={(every) => every && change({ every })}
            />
          )}
        </Group>
        <Group gap="md" mt={4}>
          {isChart && toggle("bands", "Min-max band")}
          {isChart && toggle("marks", "Mark alarms and updates")}
          {(isChart || panel.kind === "value") && toggle("compare", "Compare with the period before")}
          <Group gap="xs" ml="auto">
            <Button variant="default" onClick={onClose}>
              Cancel
            </Button>
            <Button disabled={!result.traces.length} onClick={() => onApply(result)}>
              Apply
            </Button>
          </Group>
        </Group>
      </Stack>
    </Modal>
  );
}
