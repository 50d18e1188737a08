import { Button, Divider, Group, Popover, Select, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { ChevronDown, Clock, ZoomOut } from "lucide-react";
import { useState } from "react";
import { IconButton } from "@/components/IconButton";
import { DAY, fromWallClock, LOCAL_ZONE, wallClock, zoneNames } from "@/format/time";
import { describeRange, PRESETS, type Range } from "./range";

interface RangePickerProps {
  range: Range;
  onChange: (range: Range) => void;
}

function CustomRange({ range, onChange }: RangePickerProps) {
  const clock = (text: string | undefined, otherwise: number) =>
    wallClock(Number(text) || otherwise, range.tz).slice(0, 16);
  const [from, setFrom] = useState(clock(range.from, Date.now() - DAY));
  const [to, setTo] = useState(clock(range.to, Date.now()));
  const instant = (text: string) => String(fromWallClock(text, range.tz));
  return (
    <Stack gap="xs">
      <TextInput
        size="xs"
        type="datetime-local"
        label="From"
        max="9999-12-31T00:00"
        value={from}
        onChange={(event) => setFrom(event.target.value)}
      />
      <TextInput
        size="xs"
        type="datetime-local"
        label="To"
        max="9999-12-31T00:00"
        value={to}
        onChange={(event) => setTo(event.target.value)}
        error={to && to <= from && "The end must come after the start."}
      />
      <Button
        size="xs"
        variant="light"
        disabled={!from || to <= from}
        onClick={() => onChange({ ...range, from: instant(from), to: instant(to) })}
      >
        Show this range
      </Button>
    </Stack>
  );
}

function ZoneSelect({ range, onChange }: RangePickerProps) {
  return (
    <Select
      size="xs"
      label="Time zone"
      searchable
      limit={40}
      data={zoneNames(range.tz)}
      value={range.tz}
      comboboxProps={{ withinPortal: false }}
      onChange={(tz) => tz && onChange({ ...range, tz })}
    />
  );
}

export function RangePicker({ range, onChange }: RangePickerProps) {
  const [opened, setOpened] = useState(false);
  const [start, end] = [Number(range.from), Number(range.to)];
  function choose(next: Range) {
    setOpened(false);
    onChange(next);
  }
  const zoomOut = () =>
    onChange({
      ...range,
      from: String(Math.round(start - (end - start) / 2)),
      to: String(Math.round(end + (end - start) / 2)),
    });
  return (
    <Group gap={4} wrap="nowrap">
      {end > start && (
        <IconButton icon={ZoomOut} label="Zoom out" variant="default" size={36} onClick={zoomOut} />
      )}
      <Popover
        opened={opened}
        onChange={setOpened}
        position="bottom-end"
        shadow="md"
        width={300}
        trapFocus
        returnFocus
      >
        <Popover.Target>
          <Button
            variant="default"
            leftSection={<Clock />}
            rightSection={<ChevronDown />}
            aria-label={`Time range: ${describeRange(range)}`}
            onClick={() => setOpened(!opened)}
          >
            {describeRange(range)}
            {range.tz !== LOCAL_ZONE && ` (${range.tz})`}
          </Button>
        </Popover.Target>
        <Popover.Dropdown p="xs">
          <SimpleGrid cols={2} spacing={2}>
            {Object.entries(PRESETS).map(([from, label]) => {
              const chosen = !range.to && from === range.from;
              return (
                <Button
                  key={from}
                  size="xs"
                  justify="start"
                  variant={chosen ? "light" : "subtle"}
                  color={chosen ? undefined : "gray"}
                  onClick={() => choose({ from, tz: range.tz })}
                >
                  {label}
                </Button>
              );
            })}
          </SimpleGrid>
          <Divider my="xs" />
          <CustomRange key={range.tz} range={range} onChange={choose} />
          <Divider my="xs" />
          <ZoneSelect range={range} onChange={onChange} />
        </Popover.Dropdown>
      </Popover>
    </Group>
  );
}
