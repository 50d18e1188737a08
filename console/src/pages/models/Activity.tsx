import { Badge, SegmentedControl, SimpleGrid, Stack, Text } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { FlaskConical, Power } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { api, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { href } from "@/components/address";
import { type Column, DataTable } from "@/components/DataTable";
import { Card, Stat } from "@/components/layout";
import { DeviceLink, TextLink } from "@/components/links";
import { Empty, Loaded, Problem } from "@/components/states";
import { formatCompact, formatNumber } from "@/format/numbers";
import { formatDuration, formatTime } from "@/format/time";
import { humanize, sentence } from "@/format/words";
import { DeviceSelect } from "@/selection/pickers";
import { queryAround, selectionOf } from "./devices";
import { isMapping, keep, type Stored } from "./document";
import { named } from "./useEditing";
import { toLine } from "./yaml";

type Statistics = Schemas["ModelStatistics"];
type Output = Schemas["KeptOutput"] & { place: number };

function Failures({ name, total }: { name: string; total: number }) {
  const failures = api.useQuery("get", "/models/{name}/failures", named(name));
  return (
    <Card title="Failed instances" flush>
      <Loaded query={failures}>
        {(rows) => (
          <>
            <DataTable
              label="Failed instances"
              rows={rows}
              rowKey={(row) => JSON.stringify([row.device, row.block, row.port])}
              columns={[
                { title: "Device", cell: (row) => <DeviceLink name={row.device} /> },
                {
                  title: "Block",
                  cell: ({ device, block }) => (
                    <TextLink to={href.model(name, { device, block })}>{block}</TextLink>
                  ),
                },
                { title: "Cause", cell: (row) => sentence(row.cause) },
                { title: "Since", wide: true, cell: (row) => <Ago time={row.since} /> },
              ]}
            />
            {total > rows.length && (
              <Text size="xs" c="dimmed" px="md" py="xs">
                The first {rows.length} of {formatNumber(total)}.
              </Text>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function describe(value: unknown) {
  if (typeof value === "number") return formatNumber(value);
  if (!isMapping(value)) return value == null ? "" : String(value);
  return Object.entries(keep(value, (each) => each !== "" && each !== null))
    .map(([key, each]) => `${key}: ${typeof each === "string" ? each : toLine(each)}`)
    .join(" · ");
}

const KIND_COLORS: Record<string, string> = { alarm: "red", clear: "green", command: "violet" };
const OUTPUT_COLUMNS: Column<Output>[] = [
  {
    title: "Time",
    wide: true,
    width: 190,
    cell: (row) => <span className="numeric">{formatTime(row.time)}</span>,
  },
  { title: "Device", cell: (row) => <DeviceLink name={row.device} /> },
  { title: "Block", wide: true, cell: (row) => row.block },
  {
    title: "Kind",
    cell: (row) => <Badge color={KIND_COLORS[row.kind] ?? "gray"}>{humanize(row.kind)}</Badge>,
  },
  { title: "Name", cell: (row) => row.name },
  { title: "Value", cell: (row) => describe(row.value) },
];
const WHY_DROPPED: Column<Output> = { title: "Why", cell: (row) => sentence(row.dropped ?? "") };

function Outputs({ stored }: { stored: Stored }) {
  const [device, setDevice] = useState<string | null>(null);
  const [kinds, setKinds] = useState("all");
  const testing = stored.mode === "test";
  const title = testing ? "Test outputs" : "Dropped actions";
  const outputs = api.useQuery(
    "get",
    "/models/{name}/outputs",
    { params: { path: { name: stored.name }, query: { device, readings: kinds === "all" } } },
    { refetchInterval: 2000, placeholderData: keepPreviousData },
  );
  return (
    <Card
      title={title}
      flush
      actions={
        <>
          {testing && (
            <SegmentedControl
              size="xs"
              aria-label="Kinds of output"
              value={kinds}
              onChange={setKinds}
              data={[
                { value: "all", label: "All" },
                { value: "actions", label: "Alarms and actions" },
              ]}
            />
          )}
          <DeviceSelect
            size="xs"
            aria-label="Device"
            clearable
            within={queryAround(selectionOf(stored.document.devices))}
            value={device}
            onChange={setDevice}
          />
        </>
      }
    >
      <Loaded query={outputs}>
        {(rows) =>
          rows.length ? (
            <DataTable
              label={title}
              rows={rows.map((row, place) => ({ ...row, place }))}
              rowKey={(row) => row.place}
              columns={testing ? OUTPUT_COLUMNS : [...OUTPUT_COLUMNS, WHY_DROPPED]}
            />
          ) : testing ? (
            <Empty icon={FlaskConical} title="No outputs yet">
              What the model would have stored, raised or sent appears here as readings arrive.
            </Empty>
          ) : (
            <Empty title="Nothing was dropped">
              Every action was carried out. See{" "}
              <TextLink to={href.alarms({ model: stored.name })}>its alarms</TextLink>.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

interface ActivityProps {
  stored: Stored;
  statistics: ComponentProps<typeof Loaded<Statistics>>["query"];
}

export function Activity({ stored, statistics }: ActivityProps) {
  if (stored.mode === "draft") {
    return (
      <Card>
        <Empty icon={Power} title="A draft does not run">
          Activate it in test to see what it would do with live readings, without sending anything.
        </Empty>
      </Card>
    );
  }
  return (
    <Loaded query={statistics}>
      {(counts) => (
        <Stack gap="md">
          <Problem error={counts.error ? { message: counts.error } : null} />
          {counts.partial && (
            <Text size="sm" c="dimmed" role="status">
              Some instances are starting or moving to another node, and are not counted yet.
            </Text>
          )}
          <SimpleGrid cols={{ base: 2, md: 4 }}>
            <Stat
              label="Devices"
              value={formatCompact(counts.instances)}
              hint={`${formatNumber(counts.failed)} failed`}
            />
            <Stat
              label="Evaluations"
              value={formatCompact(counts.evaluations)}
              hint={`${formatNumber(counts.late)} readings came too late`}
            />
            <Stat
              label="Outputs"
              value={formatCompact(counts.outputs)}
              hint={`${formatNumber(counts.dropped)} actions dropped`}
            />
            <Stat
              label="Behind by"
              value={formatDuration(counts.lag)}
              hint={`${formatNumber(counts.waiting)} inputs waiting`}
            />
          </SimpleGrid>
          {counts.failed > 0 && <Failures name={stored.name} total={counts.failed} />}
          <Outputs stored={stored} />
        </Stack>
      )}
    </Loaded>
  );
}
