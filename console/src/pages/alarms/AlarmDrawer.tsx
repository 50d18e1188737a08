import { Button, Drawer, Group, Stack, Text, Title } from "@mantine/core";
import { BellOff, ChartLine, Check, CheckCheck } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { MetricChart } from "@/charts/MetricChart";
import { useMarks } from "@/charts/marks";
import type { Range } from "@/charts/range";
import { href } from "@/components/address";
import { DataTable } from "@/components/DataTable";
import { Facts } from "@/components/layout";
import { DeviceLink, TextLink } from "@/components/links";
import { Loaded } from "@/components/states";
import { StatusBadge } from "@/components/status";
import { formatTime, LOCAL_ZONE, MINUTE } from "@/format/time";
import { asPairs, humanize } from "@/format/words";
import { type Change, ChangeDialog } from "./ChangeDialog";
import type { Alarm } from "./filter";
import { MuteDialog, muteOf } from "./MuteDialog";

const MARGIN = 15 * MINUTE;
const MOST_CHARTS = 4;

/** The time around the alarm's start. It is live for as long as its end has not come. */
function momentOf(alarm: Alarm): Range {
  const raised = Date.parse(alarm.raised_at);
  return {
    from: String(raised - MARGIN),
    to: raised + MARGIN < Date.now() ? String(raised + MARGIN) : undefined,
    tz: LOCAL_ZONE,
  };
}

function Readings({ alarm }: { alarm: Alarm }) {
  const [selection, range] = [{ include: { names: [alarm.device] } }, momentOf(alarm)];
  const { data } = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { device: [alarm.device], limit: MOST_CHARTS } } },
    { refetchInterval: false },
  );
  const marks = useMarks(selection, range);
  return data?.metrics.map(({ name, label }) => (
    <div key={name}>
      <Title order={3} mb={4}>
        {label ?? name}
      </Title>
      <MetricChart
        label={label ?? name}
        traces={[{ metric: name }]}
        selection={selection}
        range={range}
        marks={marks}
        height={150}
      />
    </div>
  ));
}

function Details({ alarm }: { alarm: Schemas["AlarmDetails"] }) {
  const mayAct = useMay("operator");
  const [verb, setVerb] = useState<Change["verb"] | "mute" | null>(null);
  const { from, to } = momentOf(alarm);
  return (
    <Stack>
      <Group gap="xs">
        <StatusBadge status={alarm.severity} />
        <StatusBadge status={alarm.status} />
      </Group>
      <Facts
        facts={[
          ["Device", <DeviceLink key="device" name={alarm.device} />],
          ["Message", alarm.message !== alarm.name && alarm.message],
          ["Model", alarm.model && <TextLink to={href.model(alarm.model)}>{alarm.model}</TextLink>],
          ["Raised", formatTime(alarm.raised_at)],
          ["Delayed", alarm.delayed && "It was found afterwards, in late or older readings."],
          ["Properties", asPairs(alarm.properties)],
        ]}
      />
      <Group gap="xs">
        {mayAct && alarm.status === "raised" && (
          <Button size="xs" leftSection={<Check />} onClick={() => setVerb("acknowledge")}>
            Acknowledge
          </Button>
        )}
        {mayAct && alarm.status !== "cleared" && (
          <Button size="xs" variant="default" leftSection={<CheckCheck />} onClick={() => setVerb("clear")}>
            Clear
          </Button>
        )}
        {mayAct && (
          <Button size="xs" variant="default" leftSection={<BellOff />} onClick={() => setVerb("mute")}>
            Mute
          </Button>
        )}
        <Button
          size="xs"
          variant="default"
          leftSection={<ChartLine />}
          component={Link}
          href={href.device(alarm.device, { from, to })}
        >
          All charts at that moment
        </Button>
      </Group>
      <Readings alarm={alarm} />
      <DataTable
        label="History"
        rows={[...alarm.history.entries()]}
        rowKey={([row]) => row}
        columns={[
          {
            title: "History",
            cell: ([, line]) => (
              <>
                {humanize(line.step)}
                {line.by && ` by ${line.by}`}
                <Text size="xs" c="dimmed">
                  {line.note}
                </Text>
              </>
            ),
          },
          { title: "Time", right: true, cell: ([, line]) => formatTime(line.time) },
        ]}
      />
      {verb === "mute" ? (
        <MuteDialog initial={muteOf([alarm])} onClose={() => setVerb(null)} />
      ) : (
        verb && (
          <ChangeDialog
            change={{ verb, alarms: { ids: [alarm.id] }, count: 1 }}
            onClose={() => setVerb(null)}
          />
        )
      )}
    </Stack>
  );
}

export function AlarmDrawer({ id, onClose }: { id: number; onClose: () => void }) {
  const alarm = api.useQuery("get", "/alarms/{alarm}", { params: { path: { alarm: id } } });
  return (
    <Drawer opened onClose={onClose} size={560} title={alarm.data?.name ?? "Alarm"}>
      <Loaded query={alarm}>{(found) => <Details alarm={found} />}</Loaded>
    </Drawer>
  );
}
