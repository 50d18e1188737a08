import { Button, Group, Progress, Select, Stack, Text } from "@mantine/core";
import { Ban, CircleAlert, History } from "lucide-react";
import { api, http, type Schemas, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { useParameters } from "@/components/address";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { formatAgo, formatDuration, formatTime } from "@/format/time";
import { sentence } from "@/format/words";
import { Report } from "./Report";
import { type BacktestProps, SetupForm } from "./SetupForm";
import { sidesOf } from "./sides";

type Backtest = Schemas["Backtest"];
const isUnderWay = (run?: Backtest) => run?.status === "queued" || run?.status === "running";

function titleOf(run: Backtest) {
  const length = formatDuration((Date.parse(run.end) - Date.parse(run.start)) / 1000);
  return `${sidesOf(run).join(" against ")} over ${length}, ${formatAgo(run.created_at)}`;
}

function UnderWay({ run }: { run: Backtest }) {
  const may = useMay("operator");
  const cancel = useAction(() =>
    http.POST("/backtests/{backtest}/cancel", { params: { path: { backtest: run.id } } }),
  );
  return (
    <Card>
      <Stack align="center" gap="sm" py={40} aria-busy>
        <Text fw={600}>{run.status === "queued" ? "Waiting for its turn" : "Replaying history"}</Text>
        <Progress
          aria-label="Progress"
          w="min(100%, 360px)"
          value={Math.max(2, run.progress * 100)}
          animated
        />
        {run.restarts > 0 && (
          <Text size="sm" c="dimmed">
            It began again, because the node that ran it had stopped.
          </Text>
        )}
        {may && (
          <Button variant="default" size="xs" loading={cancel.isPending} onClick={() => cancel.mutate()}>
            Cancel
          </Button>
        )}
      </Stack>
    </Card>
  );
}

function Result({ id }: { id: number }) {
  const query = api.useQuery(
    "get",
    "/backtests/{backtest}",
    { params: { path: { backtest: id } } },
    { refetchInterval: ({ state }) => isUnderWay(state.data) && 400 },
  );
  return (
    <Loaded query={query}>
      {(run) =>
        isUnderWay(run) ? (
          <UnderWay run={run} />
        ) : run.totals && run.status === "done" ? (
          <Report run={run} totals={run.totals} />
        ) : (
          <Card>
            {run.status === "canceled" ? (
              <Empty icon={Ban} title="This backtest was canceled">
                Run it again, perhaps over a shorter period or fewer devices.
              </Empty>
            ) : (
              <Empty icon={CircleAlert} color="red" title="This backtest failed">
                {sentence(run.error ?? "")}
              </Empty>
            )}
          </Card>
        )
      }
    </Loaded>
  );
}

export function Backtests(props: BacktestProps) {
  const may = useMay("operator");
  const [parameters, setParameters] = useParameters();
  const runs = api.useQuery("get", "/backtests", { params: { query: { model: props.editing.stored.name } } });
  return (
    <Stack gap="md">
      {may && <SetupForm {...props} />}
      <Loaded query={runs}>
        {(all) => {
          const id = parameters.run ? Number(parameters.run) : all[0]?.id;
          const run = all.find((each) => each.id === id);
          return id === undefined ? (
            <Card>
              <Empty icon={History} title="No backtests yet">
                A backtest runs the model over stored readings, and draws the alarms that it would have
                raised. Nothing is sent.
              </Empty>
            </Card>
          ) : (
            <Stack gap="sm">
              <Group gap="xs" justify="space-between">
                <Select
                  aria-label="Backtest shown"
                  flex="0 1 400px"
                  value={String(id)}
                  onChange={(chosen) => setParameters({ run: chosen })}
                  data={all.map((each) => ({ value: String(each.id), label: titleOf(each) }))}
                />
                <Text size="sm" c="dimmed">
                  {run &&
                    `${formatTime(run.start)} to ${formatTime(run.end)}${run.write ? ", stored as history" : ""}`}
                </Text>
              </Group>
              <Result key={id} id={id} />
            </Stack>
          );
        }}
      </Loaded>
    </Stack>
  );
}
