import { Badge, Box, Group, Text } from "@mantine/core";
import type { Schemas } from "@/api/client";
import { formatNumber } from "@/format/numbers";
import { humanize } from "@/format/words";
import { Ago } from "./Ago";
import { href } from "./address";
import { type Column, DataTable } from "./DataTable";
import { DeviceLink, TextLink } from "./links";
import { StatusBadge } from "./status";

type Alarm = Schemas["Alarm"];

interface AlarmTableProps {
  alarms: Alarm[];
  /** Titles of columns to leave out. */
  without?: string[];
  /** A column before the others. */
  first?: Column<Alarm>;
  /** The filter of the alarms page that stays in force when one is opened. */
  filter?: Record<string, string | undefined>;
}

export function AlarmTable({ alarms, without = [], first, filter }: AlarmTableProps) {
  const columns: Column<Alarm>[] = [
    { title: "Severity", width: 90, wide: true, cell: (alarm) => <StatusBadge status={alarm.severity} /> },
    {
      title: "Alarm",
      width: "42%",
      cell: (alarm) => (
        <>
          <Group gap={6}>
            <TextLink to={href.alarms({ ...filter, open: alarm.id })}>{alarm.name}</TextLink>
            <Box hiddenFrom="sm">
              <StatusBadge status={alarm.severity} />
            </Box>
            {alarm.count > 1 && (
              <Text span size="xs" c="dimmed">
                {formatNumber(alarm.count)} times
              </Text>
            )}
            {alarm.delayed && <Badge color="gray">Delayed</Badge>}
          </Group>
          {alarm.message && alarm.message !== alarm.name && (
            <Text size="xs" c="dimmed" lineClamp={1} style={{ overflowWrap: "anywhere" }}>
              {alarm.message}
            </Text>
          )}
        </>
      ),
    },
    { title: "Device", cell: (alarm) => <DeviceLink name={alarm.device} /> },
    {
      title: "Status",
      wide: true,
      cell: (alarm) =>
        alarm.status === "acknowledged" ? `Acknowledged by ${alarm.acknowledged_by}` : humanize(alarm.status),
    },
    { title: "Raised", right: true, cell: (alarm) => <Ago time={alarm.raised_at} /> },
  ];
  const shown = columns.filter((column) => !without.includes(column.title));
  return (
    <DataTable
      label="Alarms"
      rows={alarms}
      rowKey={(alarm) => alarm.id}
      columns={first ? [first, ...shown] : shown}
    />
  );
}
