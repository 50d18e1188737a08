import { Button, Select } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { Fragment, useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { DataTable } from "@/components/DataTable";
import { ExecutionTable } from "@/components/ExecutionTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { DeviceLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { StatusBadge } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { humanize } from "@/format/words";
import { DeviceSelect } from "@/selection/pickers";
import { at, type Rollout } from "../rollout";

type Execution = Schemas["Execution"];

export function Failures({ name }: { name: string }) {
  const failures = api.useQuery("get", "/rollouts/{name}/failures", at(name));
  return (
    <Card flush title="Failures by reason">
      <Loaded query={failures}>
        {(rows) => (
          <DataTable
            label="Failures"
            rows={rows}
            rowKey={(row) => row.status + row.reason}
            columns={[
              {
                title: "Reason",
                cell: (row) => <span style={{ overflowWrap: "anywhere" }}>{row.reason}</span>,
              },
              { title: "Status", cell: (row) => <StatusBadge status={row.status} /> },
              {
                title: "For example",
                wide: true,
                cell: (row) =>
                  row.devices.slice(0, 3).map((device, place) => (
                    <Fragment key={device}>
                      {place > 0 && ", "}
                      <DeviceLink name={device} />
                    </Fragment>
                  )),
              },
              { title: "Devices", right: true, cell: (row) => formatNumber(row.count) },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Executions({ rollout: { name, counts } }: { rollout: Rollout }) {
  const [status, setStatus] = useState<Execution["status"] | null>(null);
  const [doomed, setDoomed] = useState<Execution | null>(null);
  const { cursor, pager, rewind } = usePages();
  const mayAct = useMay("operator");
  const executions = api.useQuery(
    "get",
    "/rollouts/{name}/executions",
    { params: { path: { name }, query: { status: status && [status], after: cursor, limit: 10 } } },
    { placeholderData: keepPreviousData },
  );
  const [device, setDevice] = useState<string | null>(null);
  const attempts = api.useQuery(
    "get",
    "/devices/{device}/executions",
    { params: { path: { device: device ?? "" }, query: { limit: 1000 } } },
    {
      enabled: !!device,
      select: ({ items }) => ({ items: items.filter((each) => each.rollout === name), next: null }),
    },
  );
  const statuses = Object.entries(counts)
    .filter(([value, count]) => count || value === status)
    .map(([value, count]) => ({ value, label: `${humanize(value)} (${formatNumber(count)})` }));
  const cancel = (row: Execution) =>
    (row.status === "queued" || row.status === "in_progress") && (
      <Button size="compact-xs" variant="default" onClick={() => setDoomed(row)}>
        Cancel
      </Button>
    );
  return (
    <Card
      flush
      title="Executions"
      actions={
        <>
          <DeviceSelect
            size="xs"
            w={150}
            aria-label="Find a device"
            clearable
            value={device}
            onChange={setDevice}
          />
          <Select
            size="xs"
            w={150}
            aria-label="Status"
            placeholder="Any status"
            clearable
            disabled={!!device}
            data={statuses}
            value={status}
            onChange={(chosen) => {
              setStatus(chosen as typeof status);
              rewind();
            }}
          />
        </>
      }
    >
      <Loaded<Schemas["ExecutionPage"]> query={device ? attempts : executions}>
        {({ items, next }) => (
          <>
            {items.length ? (
              <ExecutionTable
                by="device"
                executions={items}
                last={
                  mayAct && counts.queued + counts.in_progress
                    ? { title: "Actions", header: null, right: true, cell: cancel }
                    : undefined
                }
              />
            ) : (
              <Empty title={device ? "It has not reached this device" : "No devices here yet"}>
                A device is listed once the rollout is released to it.
              </Empty>
            )}
            {!device && pager(next)}
          </>
        )}
      </Loaded>
      {doomed && (
        <FormDialog
          title={`Cancel the update of ${doomed.device}?`}
          submit="Cancel it for 1 device"
          danger
          onClose={() => setDoomed(null)}
          onSubmit={() =>
            http.POST("/rollouts/{name}/executions/{device}/cancel", {
              params: { path: { name, device: doomed.device } },
              body: { force: doomed.status === "in_progress" },
            })
          }
        >
          {doomed.status === "in_progress" ? "It has begun, and may be left half done." : "It has not begun."}
        </FormDialog>
      )}
    </Card>
  );
}
