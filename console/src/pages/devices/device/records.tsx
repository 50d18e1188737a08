/** The tabs of a device's page that list what has happened to it. */

import { Box } from "@mantine/core";
import { Bell, Rocket, SquareTerminal } from "lucide-react";
import { api } from "@/api/client";
import { useMay } from "@/api/session";
import { AlarmTable } from "@/components/AlarmTable";
import { href } from "@/components/address";
import { ExecutionTable } from "@/components/ExecutionTable";
import { Card } from "@/components/layout";
import { OperatorLink, TextLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { DeliveryTable } from "../Commands";
import { RaiseAlarm } from "./RaiseAlarm";

const LIMIT = 25;

export function Alarms({ device }: { device: string }) {
  const alarms = api.useQuery("get", "/alarms", { params: { query: { device: [device], limit: LIMIT } } });
  const filter = { device, status: "all" };
  return (
    <Card
      flush
      title="Newest alarms"
      actions={
        <>
          <Box fz="sm">
            <TextLink to={href.alarms(filter)}>All its alarms</TextLink>
          </Box>
          {useMay("operator") && <RaiseAlarm device={device} />}
        </>
      }
    >
      <Loaded query={alarms}>
        {({ items }) =>
          items.length ? (
            <AlarmTable alarms={items} without={["Device"]} filter={filter} />
          ) : (
            <Empty icon={Bell} title="It has had no alarm">
              Alarms come from models that watch its readings.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

export function Updates({ device }: { device: string }) {
  const { cursor, pager } = usePages();
  const executions = api.useQuery("get", "/devices/{device}/executions", {
    params: { path: { device }, query: { after: cursor, limit: LIMIT } },
  });
  const installed =
    api.useQuery("get", "/devices/{device}/installed", { params: { path: { device } } }).data ?? [];
  const running = installed
    .map((artifact) => `${artifact.part} ${artifact.version ?? artifact.filename}`)
    .join(", ");
  return (
    <Card flush title={running ? `Runs ${running}` : undefined}>
      <Loaded query={executions}>
        {({ items, next }) =>
          items.length ? (
            <>
              <ExecutionTable by="rollout" executions={items} />
              {pager(next)}
            </>
          ) : (
            <Empty icon={Rocket} title="No rollout has reached it">
              <OperatorLink to="/rollouts/new">Start one</OperatorLink> to update it.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

export function Commands({ device }: { device: string }) {
  const { cursor, pager } = usePages();
  const deliveries = api.useQuery(
    "get",
    "/devices/{device}/commands",
    { params: { path: { device }, query: { before: cursor, limit: LIMIT } } },
    { refetchInterval: 2000 },
  );
  return (
    <Card flush>
      <Loaded query={deliveries}>
        {({ items, next }) =>
          items.length ? (
            <>
              <DeliveryTable by="command" deliveries={items} />
              {pager(next)}
            </>
          ) : (
            <Empty icon={SquareTerminal} title="No commands yet">
              Send one, and its answer shows here.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
