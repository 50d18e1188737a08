import type { Schemas } from "@/api/client";
import { asPairs } from "@/format/words";
import { Ago } from "./Ago";
import { href } from "./address";
import { type Column, DataTable } from "./DataTable";
import { DeviceLink, TextLink } from "./links";
import { StatusBadge } from "./status";

type Execution = Schemas["Execution"];

/** A rollout's executions by device, or a device's by rollout. */
export function ExecutionTable({
  executions,
  by,
  last,
}: {
  executions: Execution[];
  by: "device" | "rollout";
  last?: Column<Execution>;
}) {
  const columns: Column<Execution>[] = [
    by === "device"
      ? { title: "Device", cell: (row) => <DeviceLink name={row.device} /> }
      : {
          title: "Rollout",
          cell: (row) => <TextLink to={href.rollout(row.rollout)}>{row.rollout}</TextLink>,
        },
    { title: "Status", cell: (row) => <StatusBadge status={row.status} /> },
    { title: "Wave", wide: true, cell: (row) => row.wave + 1 },
    { title: "Details", wide: true, cell: (row) => row.reason ?? asPairs(row.details) },
    { title: "Changed", right: true, cell: (row) => <Ago time={row.updated_at} /> },
  ];
  return (
    <DataTable
      label="Executions"
      rows={executions}
      rowKey={(row) => row.id}
      columns={last ? [...columns, last] : columns}
    />
  );
}
