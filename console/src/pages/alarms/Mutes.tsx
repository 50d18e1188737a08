import { Button } from "@mantine/core";
import { BellOff } from "lucide-react";
import { useState } from "react";
import { api, http, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { describeSelection } from "@/selection/selection";
import { MuteDialog } from "./MuteDialog";

export function Mutes() {
  const mutes = api.useQuery("get", "/notifications/mutes");
  const mayAct = useMay("operator");
  const [adding, setAdding] = useState(false);
  const end = useAction(
    (mute: number) => http.DELETE("/notifications/mutes/{mute}", { params: { path: { mute } } }),
    { done: "Notifications are back on." },
  );
  return (
    <Card
      flush
      title="Muted notifications"
      actions={
        mayAct && (
          <Button size="xs" leftSection={<BellOff />} onClick={() => setAdding(true)}>
            New mute
          </Button>
        )
      }
    >
      <Loaded query={mutes}>
        {(rows) =>
          rows.length ? (
            <DataTable
              label="Mutes"
              rows={rows}
              rowKey={(mute) => mute.id}
              columns={[
                {
                  title: "Devices",
                  cell: (mute) => (mute.devices ? describeSelection(mute.devices) : "All devices"),
                },
                { title: "Alarms", cell: (mute) => mute.alarms.join(", ") || "All alarms" },
                { title: "Routes", wide: true, cell: (mute) => mute.routes.join(", ") || "All routes" },
                { title: "Reason", wide: true, cell: (mute) => mute.note },
                { title: "By", wide: true, cell: (mute) => mute.by },
                { title: "Ends", cell: (mute) => <Ago time={mute.until} /> },
                {
                  title: "Actions",
                  header: null,
                  right: true,
                  cell: (mute) =>
                    mayAct && (
                      <Button size="compact-sm" variant="default" onClick={() => end.mutate(mute.id)}>
                        Unmute
                      </Button>
                    ),
                },
              ]}
            />
          ) : (
            <Empty icon={BellOff} title="Nothing is muted">
              Mute some devices before maintenance, so that their alarms notify nobody.
            </Empty>
          )
        }
      </Loaded>
      {adding && <MuteDialog initial={{ devices: {}, alarms: [] }} onClose={() => setAdding(false)} />}
    </Card>
  );
}
