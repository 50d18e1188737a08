import { Group, Select, Stack } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { Zap } from "lucide-react";
import { api, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { useParameters } from "@/components/address";
import { type Column, DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { DeviceLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { asPairs } from "@/format/words";
import { allOf } from "@/selection/fields";
import { QueryInput } from "@/selection/QueryInput";

const LIMIT = 25;
/** These keys of an event's data have columns of their own. */
const ENVELOPE = ["device", "type", "ts"];

/** The events of one device, or of those that `query` finds. */
export function Events({ device, query, type }: { device?: string; query?: string; type?: string }) {
  const { cursor, pager } = usePages<string>();
  const which = { device: device ? [device] : [], query, type: type ? [type] : [] };
  const events = api.useQuery("get", "/events", {
    params: { query: { ...which, to: cursor, limit: LIMIT } },
  });
  const columns: Column<Schemas["Event"]>[] = [
    { title: "Event", cell: (row) => row.type },
    { title: "Device", cell: (row) => <DeviceLink name={row.device} /> },
    {
      title: "Data",
      cell: ({ data }) => (
        <span style={{ overflowWrap: "anywhere" }}>
          {asPairs(Object.fromEntries(Object.entries(data).filter(([key]) => !ENVELOPE.includes(key))))}
        </span>
      ),
    },
    { title: "Time", right: true, cell: (row) => <Ago time={row.time} /> },
  ];
  return (
    <Card flush>
      <Loaded query={events}>
        {({ events, next }) =>
          events.length ? (
            <>
              <DataTable
                label="Events"
                rows={events}
                rowKey={(row) => `${row.device}/${row.type} ${row.time}`}
                columns={device ? columns.toSpliced(1, 1) : columns}
              />
              {pager(next)}
            </>
          ) : (
            <Empty icon={Zap} title="No events found">
              A device sends them to devices/{device ?? "NAME"}/events.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

export function FleetEvents() {
  const [{ query: text = "", type }, setParameters] = useParameters();
  const [query] = useDebouncedValue(allOf(text), 250);
  const types =
    api.useQuery("get", "/metrics", { params: { query: { events: true, limit: 1000 } } }).data?.metrics ?? [];
  return (
    <Stack gap="sm">
      <Group gap="xs">
        <Select
          flex="1 1 160px"
          aria-label="Event"
          placeholder="Any event"
          clearable
          searchable
          limit={50}
          data={types.map((each) => each.name)}
          value={type ?? null}
          onChange={(chosen) => setParameters({ type: chosen })}
        />
        <QueryInput
          flex="4 1 240px"
          aria-label="Devices"
          placeholder="Devices, such as attributes.site:Porto"
          value={text}
          onChange={(typed) => setParameters({ query: typed })}
        />
      </Group>
      <Events key={JSON.stringify([query, type])} query={query} type={type} />
    </Stack>
  );
}
