import { Anchor, Button, Group, Select, Stack, TextInput } from "@mantine/core";
import { Play } from "lucide-react";
import { useState } from "react";
import { PRESETS } from "@/charts/range";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { DAY, LOCAL_ZONE, wallClock } from "@/format/time";
import { counted } from "@/format/words";
import { usePreview } from "@/selection/selection";
import { DevicesField } from "../DevicesField";
import { selectionOf } from "../devices";
import type { Editing } from "../useEditing";
import { type Backtesting, PERIODS } from "./useBacktesting";

const MOST_VERSIONS = 200;
const clock = (time: number) => wallClock(time, LOCAL_ZONE).slice(0, 16);

export interface BacktestProps {
  editing: Editing;
  backtesting: Backtesting;
}

function WriteDialog({ editing, backtesting, onClose }: BacktestProps & { onClose: () => void }) {
  const count = usePreview(selectionOf(backtesting.setup.devices ?? editing.work.document.devices)).data
    ?.count;
  return (
    <FormDialog
      title="Store the results as history?"
      submit={`Run and store for ${count === undefined ? "its devices" : counted(count, "device")}`}
      danger
      onSubmit={() => backtesting.run({ write: true, against: null })}
      onClose={onClose}
    >
      The readings and events that the model derives for this period are stored, and replace those with the
      same metric and time. No alarm is raised, and nothing is sent.
    </FormDialog>
  );
}

export function SetupForm({ editing, backtesting }: BacktestProps) {
  const { setup, configure } = backtesting;
  const { between } = setup;
  const newest = editing.stored.version;
  const [more, setMore] = useState(setup.devices != null);
  const [writing, setWriting] = useState(false);
  const versions = Array.from({ length: Math.min(newest, MOST_VERSIONS) }, (_, back) => ({
    value: String(newest - back),
    label: `Version ${newest - back}`,
  }));

  function choosePeriod(chosen: string | null) {
    const custom = chosen === "custom";
    configure({ between: custom ? { from: clock(Date.now() - DAY), to: clock(Date.now()) } : undefined });
    if (chosen && !custom) backtesting.setPeriod(chosen);
  }

  return (
    <Card>
      <Stack gap="sm">
        <Group gap="xs" align="flex-end">
          <Select
            label="Period"
            flex="0 1 160px"
            value={between ? "custom" : backtesting.period}
            onChange={choosePeriod}
            data={[
              ...Object.keys(PERIODS).map((value) => ({ value, label: PRESETS[value] ?? value })),
              { value: "custom", label: "Custom" },
            ]}
          />
          {between &&
            (["from", "to"] as const).map((end) => (
              <TextInput
                key={end}
                type="datetime-local"
                label={end === "from" ? "From" : "To"}
                max="9999-12-31T00:00"
                value={between[end]}
                onChange={(event) => configure({ between: { ...between, [end]: event.target.value } })}
              />
            ))}
          <Select
            label="Version"
            flex="0 1 160px"
            value={String(setup.version ?? 0)}
            onChange={(version) => configure({ version: Number(version) || null })}
            data={[{ value: "0", label: "As in the editor" }, ...versions]}
          />
          <Select
            label="Compare with"
            flex="0 1 160px"
            value={String(setup.against ?? 0)}
            onChange={(against) => configure({ against: Number(against) || null })}
            data={[{ value: "0", label: "Nothing" }, ...versions]}
          />
          <Button
            variant="light"
            leftSection={<Play />}
            disabled={editing.typed !== undefined}
            loading={backtesting.starting}
            onClick={() => backtesting.start()}
          >
            Run
          </Button>
          <Anchor
            component="button"
            size="sm"
            ml="auto"
            lh="36px"
            aria-expanded={more}
            onClick={() => setMore(!more)}
          >
            {more ? "Fewer options" : setup.devices == null ? "More options" : "On other devices"}
          </Anchor>
        </Group>
        {more && (
          <Stack gap="sm" maw={560}>
            <DevicesField
              otherwise="The model’s own"
              value={setup.devices}
              onChange={(devices) => configure({ devices })}
            />
            <Button variant="default" size="xs" w="fit-content" onClick={() => setWriting(true)}>
              Run and store the results as history
            </Button>
          </Stack>
        )}
      </Stack>
      {writing && (
        <WriteDialog editing={editing} backtesting={backtesting} onClose={() => setWriting(false)} />
      )}
    </Card>
  );
}
