import { Button, Pagination, Stack, Text, UnstyledButton } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { ZoomOut } from "lucide-react";
import { useMemo, useState } from "react";
import { api, type Schemas } from "@/api/client";
import { useMetricInfo } from "@/charts/metrics";
import { TimeChart } from "@/charts/TimeChart";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { StatusBadge } from "@/components/status";
import { formatDuration, formatTime, MINUTE } from "@/format/time";
import { counted, humanize } from "@/format/words";
import classes from "../Models.module.css";
import { busyPart, chartOf, sidesOf } from "./sides";

const POINTS = 800;
const PAGE = 10;

interface DrawingProps {
  run: Schemas["Backtest"];
  device: string;
}
type Zoom = (from: number, to: number) => void;

function Side({
  run,
  device,
  drawing,
  against,
  zoom,
}: DrawingProps & { drawing: Schemas["Drawing"]; against: boolean; zoom: Zoom }) {
  const info = useMetricInfo();
  const { lines, marks } = useMemo(
    () => chartOf(drawing, device, against, (metric) => info(metric).unit),
    [drawing, device, against, info],
  );
  const [from, to] = [Date.parse(drawing.start), Date.parse(drawing.end)];
  const title = `${humanize(sidesOf(run)[Number(against)] ?? "")}: ${counted(marks.length, "would-be alarm")}`;
  return (
    <div>
      <Text size="xs" c="dimmed" mb={4}>
        {title}
      </Text>
      <TimeChart
        label={title}
        lines={lines}
        marks={marks}
        from={from}
        to={to}
        step={(to - from) / POINTS}
        height={run.against ? 220 : 300}
        onZoom={zoom}
      />
    </div>
  );
}

function Alarms({ run, device, zoom }: DrawingProps & { zoom: Zoom }) {
  const [page, setPage] = useState(1);
  const { data } = api.useQuery(
    "get",
    "/backtests/{backtest}/alarms",
    { params: { path: { backtest: run.id }, query: { device, limit: PAGE, offset: (page - 1) * PAGE } } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  if (!data?.total) return null;
  const rows = data.items.map((alarm, place) => ({
    ...alarm,
    place,
    from: Date.parse(alarm.raised_at),
    to: Date.parse(alarm.cleared_at ?? run.end),
  }));
  function show({ from, to }: { from: number; to: number }) {
    const margin = Math.max(to - from, 5 * MINUTE);
    zoom(from - margin, to + margin);
  }
  return (
    <Card title="Would-be alarms" flush>
      <DataTable
        label="Would-be alarms"
        rows={rows}
        rowKey={(row) => row.place}
        columns={[
          {
            title: "Raised",
            cell: (row) => (
              <UnstyledButton className={classes.pick} title="Zoom to it" onClick={() => show(row)}>
                {formatTime(row.from)}
              </UnstyledButton>
            ),
          },
          {
            title: "Alarm",
            cell: (row) =>
              run.against ? `${row.name} (${sidesOf(run)[Number(row.against)]?.toLowerCase()})` : row.name,
          },
          { title: "Severity", wide: true, cell: (row) => <StatusBadge status={row.severity} /> },
          { title: "Message", wide: true, cell: (row) => row.message || "–" },
          {
            title: "Lasted",
            right: true,
            cell: (row) => (row.cleared_at ? formatDuration((row.to - row.from) / 1000) : "Still open"),
          },
        ]}
      />
      <Pagination
        p="sm"
        size="sm"
        hideWithOnePage
        withControls={false}
        total={Math.ceil(data.total / PAGE)}
        value={page}
        onChange={setPage}
      />
    </Card>
  );
}

export function DeviceDrawing({ run, device }: DrawingProps) {
  // Null once the user has asked for the whole period.
  const [span, setSpan] = useState<{ from: string; to: string } | null>();
  const zoom: Zoom = (from, to) =>
    setSpan({ from: new Date(from).toISOString(), to: new Date(to).toISOString() });
  const query = api.useQuery(
    "get",
    "/backtests/{backtest}/series",
    { params: { path: { backtest: run.id }, query: { device, points: POINTS, ...span } } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  const busy = span === undefined && query.data && busyPart(query.data);
  if (busy) zoom(...busy);
  return (
    <Stack gap="md">
      <Card
        title={device}
        actions={
          span && (
            <Button size="xs" variant="default" leftSection={<ZoomOut />} onClick={() => setSpan(null)}>
              Whole period
            </Button>
          )
        }
      >
        <Loaded query={query}>
          {(drawing) =>
            drawing.traces.length ? (
              <Stack gap="sm">
                {sidesOf(run).map((side, place) => (
                  <Side
                    key={side}
                    run={run}
                    device={device}
                    drawing={drawing}
                    against={place > 0}
                    zoom={zoom}
                  />
                ))}
              </Stack>
            ) : (
              <Empty title="No readings to draw">
                This device sent none of the model’s metrics then. Try a longer period.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <Alarms run={run} device={device} zoom={zoom} />
    </Stack>
  );
}
