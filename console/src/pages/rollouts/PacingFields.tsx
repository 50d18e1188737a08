import {
  Accordion,
  Button,
  Checkbox,
  Group,
  SegmentedControl,
  SimpleGrid,
  Stack,
  TagsInput,
  Text,
  TextInput,
  type TextInputProps,
} from "@mantine/core";
import { Plus, X } from "lucide-react";
import { api } from "@/api/client";
import { IconButton } from "@/components/IconButton";
import { LOCAL_ZONE } from "@/format/time";
import type { Form, FormProps } from "./form";

type TextKey = { [Key in keyof Form]: Form[Key] extends string ? Key : never }[keyof Form];

export const bind = ({ form, change }: FormProps, key: TextKey): TextInputProps => ({
  value: form[key],
  onChange: (event) => change({ [key]: event.target.value }),
});

function Waves({ form: { waves }, change }: FormProps) {
  return (
    <Stack gap="xs">
      {waves.map((wave, index) => {
        const edit = (part: Partial<typeof wave>) =>
          change({ waves: waves.with(index, { ...wave, ...part }) });
        const isLast = index === waves.length - 1;
        return (
          <Group key={index} role="group" aria-label={`Wave ${index + 1}`} gap="xs">
            <Text size="sm" fw={500} w={54}>
              Wave {index + 1}
            </Text>
            <TextInput
              w={90}
              aria-label="Percent of the devices"
              inputMode="decimal"
              rightSection={!isLast && "%"}
              disabled={isLast}
              value={isLast ? "The rest" : wave.percent}
              onChange={(event) => edit({ percent: event.target.value })}
            />
            <Text size="sm" c="dimmed">
              then wait
            </Text>
            <TextInput
              w={70}
              aria-label="Soak time"
              value={wave.soak}
              onChange={(event) => edit({ soak: event.target.value })}
            />
            {!isLast && (
              <>
                <Checkbox
                  label="and for approval"
                  checked={wave.approval}
                  onChange={(event) => edit({ approval: event.target.checked })}
                />
                <IconButton
                  icon={X}
                  label={`Remove wave ${index + 1}`}
                  onClick={() => change({ waves: waves.toSpliced(index, 1) })}
                />
              </>
            )}
          </Group>
        );
      })}
      <Button
        variant="subtle"
        size="compact-sm"
        w="fit-content"
        leftSection={<Plus />}
        onClick={() =>
          change({ waves: waves.toSpliced(-1, 0, { percent: "25", soak: "1h", approval: false }) })
        }
      >
        Add wave
      </Button>
    </Stack>
  );
}

function Gates({ form, change }: FormProps) {
  const metrics = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { limit: 1000 } } },
    { refetchInterval: false },
  );
  const gated = form.gated || !!form.artifact;
  return (
    <>
      <Checkbox
        label="Halt if updated devices get sick"
        description="Gates compare them with the rest: failures, silence, reconnects and alarms. An artifact's waves always have gates."
        checked={gated}
        disabled={!!form.artifact}
        onChange={(event) => change({ gated: event.target.checked })}
      />
      {gated && (
        <>
          <Checkbox
            label="Roll back when a gate halts it"
            checked={form.rollBack}
            onChange={(event) => change({ rollBack: event.target.checked })}
          />
          <TagsInput
            label="Also watch these metrics"
            placeholder="Find a metric"
            limit={30}
            splitChars={[]}
            data={metrics.data?.metrics.map((metric) => metric.name)}
            value={form.watch}
            onChange={(watch) => change({ watch })}
          />
        </>
      )}
    </>
  );
}

export function PacingFields(props: FormProps) {
  const { form, change } = props;
  const field = (key: TextKey, label: string, placeholder: string, type?: string) => (
    <TextInput label={label} placeholder={placeholder} type={type} {...bind(props, key)} />
  );
  return (
    <Stack gap="sm">
      <SegmentedControl
        aria-label="Pace"
        w="fit-content"
        data={["In waves", "All at once"]}
        value={form.inWaves ? "In waves" : "All at once"}
        onChange={(pace) => change({ inWaves: pace === "In waves" })}
      />
      {form.inWaves && (
        <>
          <Waves {...props} />
          <Gates {...props} />
        </>
      )}
      <Accordion variant="filled" chevronPosition="left" mx={-10}>
        <Accordion.Item value="limits" bg="none">
          <Accordion.Control>
            <Text span size="sm" fw={500}>
              Limits and schedule
            </Text>
          </Accordion.Control>
          <Accordion.Panel>
            <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
              {field("rate", "Devices per minute", "No limit")}
              {field("mostAtOnce", "Devices updating at once", "No limit")}
              {field(
                "timeout",
                "Time allowed per device",
                form.artifact && form.inWaves ? "24h" : "No limit",
              )}
              {field("retries", "Retries per device", "0")}
              {field("abortPercent", "Cancel at this percent of failures", "Never")}
              {field("spread", "Spread waves over the attribute", "None")}
              {field("start", "Start at", "", "datetime-local")}
              {field("end", "End at", "", "datetime-local")}
              {field("windowOpens", `Window opens (cron, ${LOCAL_ZONE})`, "Always open")}
              {field("windowLasts", "Window lasts", "4h")}
              <Checkbox
                label="Allow downgrades"
                checked={form.allowDowngrade}
                onChange={(event) => change({ allowDowngrade: event.target.checked })}
              />
            </SimpleGrid>
          </Accordion.Panel>
        </Accordion.Item>
      </Accordion>
    </Stack>
  );
}
