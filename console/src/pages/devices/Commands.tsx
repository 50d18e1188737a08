import { Badge, Button, Drawer, Group, Select, Stack } from "@mantine/core";
import { SquareTerminal } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card, Facts } from "@/components/layout";
import { DeviceLink, TextButton, TextLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { StatusBadge, statusColor } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { asPairs, asText, counted, humanize } from "@/format/words";

type Command = Schemas["Command"];

export function DeliveryTable({
  deliveries,
  by,
}: {
  deliveries: Schemas["Delivery"][];
  by: "device" | "command";
}) {
  return (
    <DataTable
      label="Deliveries"
      rows={deliveries}
      rowKey={(row) => `${row.command} ${row.device_id}`}
      columns={[
        {
          title: humanize(by),
          cell: (row) => (by === "device" ? <DeviceLink name={row.device} /> : row.name),
        },
        { title: "Status", cell: (row) => <StatusBadge status={row.status} /> },
        { title: "Answer", cell: (row) => `${row.message} ${asText(row.result)}` },
        { title: "Changed", right: true, cell: (row) => <Ago time={row.updated_at} /> },
      ]}
    />
  );
}

function Deliveries({ command }: { command: Command }) {
  const { cursor, pager, rewind } = usePages();
  const [status, setStatus] = useState<Schemas["CommandStatus"] | null>(null);
  const deliveries = api.useQuery("get", "/commands/{command}/deliveries", {
    params: {
      path: { command: command.id },
      query: { status: status ?? undefined, after: cursor, limit: 50 },
    },
  });
  const statuses = Object.entries(command.counts)
    .filter(([value, count]) => count || value === status)
    .map(([value, count]) => ({ value, label: `${humanize(value)} (${formatNumber(count)})` }));
  return (
    <Stack gap="sm">
      <Facts
        facts={[
          ["Parameters", asPairs(command.parameters)],
          ["Sent", `${formatTime(command.created_at)} by ${command.sender}`],
          ["Expires", formatTime(command.expires_at)],
        ]}
      />
      <Select
        maw={220}
        aria-label="Status"
        placeholder="Any status"
        clearable
        data={statuses}
        value={status}
        onChange={(chosen) => {
          setStatus(chosen as typeof status);
          rewind();
        }}
      />
      <Card flush>
        <Loaded query={deliveries}>
          {({ items, next }) => (
            <>
              <DeliveryTable deliveries={items} by="device" />
              {pager(next)}
            </>
          )}
        </Loaded>
      </Card>
    </Stack>
  );
}

/** A command can only be canceled for the devices that have not been sent it. */
const unsent = ({ counts }: Command) => counts.pending ?? 0;

export function Commands() {
  const { cursor, pager } = usePages();
  const commands = api.useQuery("get", "/commands", { params: { query: { before: cursor, limit: 50 } } });
  const mayAct = useMay("operator");
  const [opened, setOpened] = useState<Command | null>(null);
  const [doomed, setDoomed] = useState<Command | null>(null);
  return (
    <Card flush title="Commands">
      <Loaded query={commands}>
        {({ items, next }) =>
          items.length ? (
            <>
              <DataTable
                label="Commands"
                rows={items}
                rowKey={(row) => row.id}
                columns={[
                  {
                    title: "Command",
                    cell: (row) => <TextButton onClick={() => setOpened(row)}>{row.name}</TextButton>,
                  },
                  {
                    title: "Devices",
                    cell: (row) => (
                      <Group gap={4}>
                        {Object.entries(row.counts).map(
                          ([status, count]) =>
                            count > 0 && (
                              <Badge key={status} color={statusColor(status)}>
                                {humanize(status)}: {formatNumber(count)}
                              </Badge>
                            ),
                        )}
                      </Group>
                    ),
                  },
                  {
                    title: "Sent",
                    wide: true,
                    cell: (row) => (
                      <>
                        <Ago time={row.created_at} /> by {row.sender}
                      </>
                    ),
                  },
                  actionsColumn(
                    (row: Command) =>
                      mayAct &&
                      unsent(row) > 0 && (
                        <Button size="compact-xs" variant="default" onClick={() => setDoomed(row)}>
                          Cancel
                        </Button>
                      ),
                  ),
                ]}
              />
              {pager(next)}
            </>
          ) : (
            <Empty icon={SquareTerminal} title="No commands yet">
              Send one from a device's page, or to all the devices of{" "}
              <TextLink to="/devices">a search</TextLink>.
            </Empty>
          )
        }
      </Loaded>
      {opened && (
        <Drawer opened size="lg" title={opened.name} onClose={() => setOpened(null)}>
          <Deliveries command={commands.data?.items.find(({ id }) => id === opened.id) ?? opened} />
        </Drawer>
      )}
      {doomed && (
        <FormDialog
          title={`Cancel ${doomed.name}?`}
          submit={`Cancel for ${counted(unsent(doomed), "device")}`}
          danger
          onSubmit={() =>
            http.POST("/commands/{command}/cancel", { params: { path: { command: doomed.id } } })
          }
          onClose={() => setDoomed(null)}
        >
          Devices that have been sent it already keep it.
        </FormDialog>
      )}
    </Card>
  );
}
