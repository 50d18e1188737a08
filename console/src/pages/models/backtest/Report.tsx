import { Badge, Grid, Group, Pagination, SimpleGrid, Stack, Text, UnstyledButton } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import { DataTable } from "@/components/DataTable";
import { Card, Stat } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { formatCompact, formatNumber } from "@/format/numbers";
import { formatDuration } from "@/format/time";
import { counted, sentence } from "@/format/words";
import { DeviceSelect } from "@/selection/pickers";
import classes from "../Models.module.css";
import { DeviceDrawing } from "./DeviceDrawing";

const PAGE = 12;

interface ReportProps {
  run: Schemas["Backtest"];
  totals: Schemas["Totals"];
}

function Totals({ run, totals }: ReportProps) {
  const other = run.against_totals;
  const was = (value: string) => `${value} with version ${run.against}`;
  return (
    <SimpleGrid cols={{ base: 2, md: 4 }}>
      <Stat
        label="Alarms"
        value={formatCompact(totals.alarms)}
        hint={
          other
            ? was(formatCompact(other.alarms))
            : `on ${formatNumber(totals.alarmed_devices)} of ${counted(totals.devices, "device")}`
        }
      />
      <Stat
        label="Time in alarm"
        value={formatDuration(totals.alarm_seconds)}
        hint={other ? was(formatDuration(other.alarm_seconds)) : "over all devices"}
      />
      <Stat
        label="Derived readings"
        value={formatCompact(totals.outputs)}
        hint={other ? was(formatCompact(other.outputs)) : `and ${counted(totals.actions, "action")}`}
      />
      {other ? (
        <Stat
          label="Devices that differ"
          value={formatCompact(run.differing_devices ?? 0)}
          hint={`of ${formatNumber(totals.devices)}`}
        />
      ) : (
        <Stat
          label="Readings replayed"
          value={formatCompact(totals.readings)}
          hint={`in ${formatNumber(run.seconds ?? 0)} s`}
        />
      )}
    </SimpleGrid>
  );
}

function Pair({ own, other }: { own: string; other?: string | null }) {
  return (
    <Text span inherit style={{ whiteSpace: "nowrap" }}>
      {other && other !== own && (
        <Text span inherit c="dimmed">
          {other} →{" "}
        </Text>
      )}
      {own}
    </Text>
  );
}

export function Report({ run, totals }: ReportProps) {
  const [page, setPage] = useState(1);
  const [chosen, setChosen] = useState<string | null>(null);
  const devices = api.useQuery(
    "get",
    "/backtests/{backtest}/devices",
    { params: { path: { backtest: run.id }, query: { limit: PAGE, offset: (page - 1) * PAGE } } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  const device = chosen ?? devices.data?.items[0]?.device;
  if (!device && devices.data) {
    return (
      <Card>
        <Empty title="No device was tested">
          Check the model’s devices and metrics, or try a longer period.
        </Empty>
      </Card>
    );
  }
  return (
    <Stack gap="md">
      <Totals run={run} totals={totals} />
      <Grid>
        <Grid.Col span={{ base: 12, md: 8 }}>
          {device && <DeviceDrawing key={device} run={run} device={device} />}
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4 }}>
          <Card
            title={
              totals.failed_devices ? `Devices, ${formatNumber(totals.failed_devices)} failed` : "Devices"
            }
            flush
            actions={
              <DeviceSelect size="xs" w={160} aria-label="Find a device" value={null} onChange={setChosen} />
            }
          >
            <Loaded query={devices}>
              {({ items, total }) => (
                <>
                  <DataTable
                    label="Results by device"
                    rows={items}
                    rowKey={(row) => row.device}
                    columns={[
                      {
                        title: "Device",
                        cell: (row) => (
                          <>
                            <Group gap={4}>
                              <UnstyledButton
                                className={classes.pick}
                                aria-current={row.device === device}
                                onClick={() => setChosen(row.device)}
                              >
                                {row.device}
                              </UnstyledButton>
                              {row.differs && row.against?.alarms === row.outcome.alarms && (
                                <Badge color="yellow">Differs</Badge>
                              )}
                            </Group>
                            {row.outcome.failure && (
                              <Text size="xs" c="red">
                                {sentence(row.outcome.failure)}
                              </Text>
                            )}
                          </>
                        ),
                      },
                      {
                        title: "Alarms",
                        right: true,
                        cell: ({ outcome, against }) => (
                          <Pair
                            own={formatNumber(outcome.alarms)}
                            other={against && formatNumber(against.alarms)}
                          />
                        ),
                      },
                      {
                        title: "In alarm",
                        right: true,
                        cell: ({ outcome }) => (
                          <Pair own={outcome.alarms ? formatDuration(outcome.alarm_seconds) : "–"} />
                        ),
                      },
                    ]}
                  />
                  <Pagination
                    p="sm"
                    size="sm"
                    hideWithOnePage
                    withControls={false}
                    total={Math.ceil(total / PAGE)}
                    value={page}
                    onChange={setPage}
                  />
                </>
              )}
            </Loaded>
          </Card>
        </Grid.Col>
      </Grid>
    </Stack>
  );
}
