import { Button, Checkbox, Group, Select, Stack, Text } from "@mantine/core";
import { Plus, X } from "lucide-react";
import type { Schemas } from "@/api/client";
import { IconButton } from "@/components/IconButton";
import { exactDuration } from "@/format/exactDuration";
import { faultAt, type PlanProps, Typed } from "../fields";

type Wave = Schemas["Wave-Input"];

export function WaveFields({ plan: { waves = [] }, change, refusal }: PlanProps) {
  function row(wave: Wave, index: number) {
    const edit = (part: Wave) => change({ waves: waves.with(index, { ...wave, ...part }) });
    const fault = (field: string) => !!faultAt(`waves.${index}.${field}`, refusal);
    const unit = wave.count == null ? "percent" : "count";
    const isLast = index === waves.length - 1;
    return (
      <Group key={index} role="group" aria-label={`Wave ${index + 1}`} gap="xs" style={{ rowGap: 6 }}>
        <Text size="sm" fw={500} w={{ base: "100%", xs: 54 }}>
          Wave {index + 1}
        </Text>
        {isLast ? (
          <Text size="sm" w={168} pl={{ xs: 13 }}>
            {index ? "All the rest" : "All devices"}
          </Text>
        ) : (
          <Group gap={4}>
            {/* Without a size, a wave would take every device. */}
            <Typed
              w={68}
              aria-label="Size"
              inputMode="decimal"
              error={fault(unit)}
              value={wave[unit]}
              onChange={(size) => edit({ [unit]: size ?? "" })}
            />
            <Select
              w={96}
              aria-label="Unit"
              data={[
                { value: "percent", label: "%" },
                { value: "count", label: "devices" },
              ]}
              value={unit}
              onChange={(other) => edit({ [unit]: null, [other ?? unit]: wave[unit] })}
            />
          </Group>
        )}
        <Text size="sm" c="dimmed">
          then soak
        </Text>
        <Typed
          w={72}
          aria-label="Soak time"
          error={fault("soak")}
          value={exactDuration(wave.soak)}
          onChange={(soak) => edit({ soak: soak ?? "" })}
        />
        {!isLast && (
          <Group gap="xs" justify="space-between" flex="1 0 190px">
            <Checkbox
              label="and ask for approval"
              checked={!!wave.approval}
              onChange={(event) => edit({ approval: event.target.checked })}
            />
            <IconButton
              icon={X}
              label={`Remove wave ${index + 1}`}
              onClick={() => change({ waves: waves.toSpliced(index, 1) })}
            />
          </Group>
        )}
      </Group>
    );
  }
  return (
    <Stack gap="xs">
      {waves.map(row)}
      <Button
        variant="subtle"
        size="compact-sm"
        w="fit-content"
        leftSection={<Plus />}
        onClick={() => change({ waves: waves.toSpliced(-1, 0, { percent: 25, soak: waves.at(-1)?.soak }) })}
      >
        Add wave
      </Button>
    </Stack>
  );
}
