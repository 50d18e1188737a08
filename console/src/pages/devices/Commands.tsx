import { Anchor, Badge, Button, Drawer, Group } from "@mantine/core";
import { SquareTerminal } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { DeviceLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { StatusBadge, statusColor } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { asText, counted, humanize } from "@/format/words";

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

function Deliveries({ command }: { command: number }) {
  const { cursor, pager } = usePages();
  const deliveries = api.useQuery("get", "/commands/{command}/deliveries", {
    params: { path: { command }, query: { after: cursor, limit: 50 } },
  });
  return (
    <Loaded query={deliveries}>
      {({ items, next }) => (
        <>
          <DeliveryTable deliveries={items} by="device" />
          {pager(next)}
        </>
      )}
    </Loaded>
  );
}

const unstarted = ({ counts }: Command) => (counts.pending ?? 0) + (counts.sent ?? 0);

export function Commands() {
  const { cursor, pager } = usePages();
  const commands = api.useQuery("get", "/commands", { params: { query: { before: cursor, limit: 50 } } });
  const mayAct = useMay("operator");
  const [opened, setOpened] = useState<Command | null>(null);
  const [doomed, setDoomed] = useState<Command | null>(null);
  return (
    <Card flush>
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
                    cell: (row) => (
                      <Anchor component="button" inherit fw={500} onClick={() => setOpened(row)}>
                        {row.name}
                      </Anchor>
                    ),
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
                      unstarted(row) > 0 && (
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
              Send one from a device's page, or to all the devices of a search.
            </Empty>
          )
        }
      </Loaded>
      {opened && (
        <Drawer opened size="lg" title={opened.name} onClose={() => setOpened(null)}>
          <Deliveries command={opened.id} />
        </Drawer>
      )}
      {doomed && (
        <FormDialog
          title={`Cancel ${doomed.name}?`}
          submit="Cancel the command"
          danger
          onSubmit={() =>
            http.POST("/commands/{command}/cancel", { params: { path: { command: doomed.id } } })
          }
          onClose={() => setDoomed(null)}
        >
          It is still open on {counted(unstarted(doomed), "device")}.
        </FormDialog>
      )}
    </Card>
  );
}
