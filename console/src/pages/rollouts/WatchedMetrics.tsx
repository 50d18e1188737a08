import { Button, Text } from "@mantine/core";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { Loaded } from "@/components/states";
import { counted } from "@/format/words";
import { watchText } from "./plan";
import { WatchFields } from "./WatchFields";

type Watched = Schemas["Watched"];

const label = ({ device_type }: Watched) => device_type ?? "Devices of no type";
const entryFor = (device_type: string | null, all: Watched[]) =>
  all.find((each) => each.device_type === device_type) ?? { device_type, watch: [] };

function Edit({ entry, onClose }: { entry: Watched; onClose: () => void }) {
  const [watch, setWatch] = useState(entry.watch);
  const dropped = entry.watch.filter(({ metric }) => !watch.some((kept) => kept.metric === metric)).length;
  const save = () => http.PUT("/watched-metrics", { body: { ...entry, watch, was: entry.watch } });
  return (
    <FormDialog
      title={label(entry)}
      submit={dropped ? `Save, and forget ${counted(dropped, "metric")}` : "Save"}
      onSubmit={save}
      onClose={onClose}
    >
      <WatchFields label="Metrics to watch" watch={watch} onChange={setWatch} />
    </FormDialog>
  );
}

export function WatchedMetrics() {
  const watched = api.useQuery("get", "/watched-metrics");
  const types = api.useQuery("get", "/device-types").data?.map((type) => type.name) ?? [];
  const mayAct = useMay("operator");
  const [editing, setEditing] = useState<Watched | null>(null);
  const columns: Column<Watched>[] = [
    { title: "Device type", cell: label },
    { title: "Metrics", cell: ({ watch }) => watch.map(watchText).join(", ") || "–" },
    actionsColumn(
      (row) =>
        mayAct && (
          <Button
            size="compact-sm"
            flex="none"
            variant="default"
            aria-label={`Edit ${label(row)}`}
            onClick={() => setEditing(row)}
          >
            Edit
          </Button>
        ),
    ),
  ];
  return (
    <Card flush>
      <Text size="sm" c="dimmed" px="md" pt="md" pb="xs">
        The gates of every rollout to a type watch its metrics, beside failures, silence, reconnects and
        alarms.
      </Text>
      <Loaded query={watched}>
        {(all) => (
          <DataTable
            label="Watched metrics"
            rows={[...new Set([...types, ...all.map((each) => each.device_type), null])].map((type) =>
              entryFor(type, all),
            )}
            rowKey={(row) => row.device_type ?? ""}
            columns={columns}
          />
        )}
      </Loaded>
      {editing && <Edit entry={editing} onClose={() => setEditing(null)} />}
    </Card>
  );
}
