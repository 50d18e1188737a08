import { Group, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { ChartLine, Download, Pencil, Search, Trash2 } from "lucide-react";
import { useState } from "react";
import { API_ROOT, api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { RangePicker } from "@/charts/RangePicker";
import type { Range } from "@/charts/range";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { usePages } from "@/components/Pager";
import { Empty, Loaded, Problem } from "@/components/states";
import { LOCAL_ZONE } from "@/format/time";
import { counted } from "@/format/words";
import { QueryInput } from "@/selection/QueryInput";

type Metric = Schemas["Metric"];

interface Props {
  metric: Metric;
  onClose: () => void;
}

function Describe({ metric: { name, label, unit }, onClose }: Props) {
  const [changes, setChanges] = useState<Schemas["MetricEdit"]>({});
  return (
    <FormDialog
      title={`Describe ${name}`}
      submit="Save"
      onSubmit={() => http.PATCH("/metrics/{name}", { params: { path: { name } }, body: changes })}
      onClose={onClose}
    >
      <TextInput
        label="Label"
        placeholder={name}
        data-autofocus
        defaultValue={label ?? ""}
        onChange={(event) => setChanges({ ...changes, label: event.target.value || null })}
      />
      <TextInput
        label="Unit"
        placeholder="°C"
        defaultValue={unit ?? ""}
        onChange={(event) => setChanges({ ...changes, unit: event.target.value || null })}
      />
    </FormDialog>
  );
}

/** Exports or deletes the readings of some devices in a range, once they are counted. */
function Readings({ metric: { name }, erase, onClose }: Props & { erase?: boolean }) {
  const [typed, setTyped] = useState(erase ? "" : "*");
  const [query] = useDebouncedValue(typed, 300);
  const [range, setRange] = useState<Range>({ from: "now-24h", tz: LOCAL_ZONE });
  const counting = api.useQuery(
    "get",
    "/series",
    { params: { query: { metric: [name], query, to: "now", ...range, every: "all", agg: ["count"] } } },
    { enabled: !!query.trim(), refetchInterval: false },
  );
  const answer = query === typed ? counting.data : undefined;
  const count = answer?.series.reduce((sum, series) => sum + (series.count?.[0] ?? 0), 0) ?? 0;

  async function submit() {
    // The very span that was counted, although "now" has moved on.
    const scope = { query, from: String(answer?.from), to: String(answer?.to) };
    if (erase) await http.DELETE("/history", { params: { query: { ...scope, metric: [name] } } });
    else
      location.assign(
        `${API_ROOT}/history?${new URLSearchParams({ ...scope, metric: name, format: "csv" })}`,
      );
  }
  const verb = erase ? "Delete" : "Export";
  return (
    <FormDialog
      title={`${verb} readings of ${name}`}
      submit={answer ? `${verb} ${counted(count, "reading")}` : verb}
      danger={erase}
      done={erase ? "The readings are deleted." : undefined}
      disabled={!count}
      onSubmit={submit}
      onClose={onClose}
    >
      <QueryInput
        label="Devices"
        description="A query. * means all of them."
        value={typed}
        onChange={setTyped}
      />
      <Group>
        <RangePicker range={range} onChange={setRange} />
      </Group>
      <Problem error={counting.error} />
      {erase && <Text size="sm">This cannot be undone.</Text>}
    </FormDialog>
  );
}

export function Metrics() {
  const [search, setSearch] = useState("");
  const { cursor, pager, rewind } = usePages<string>();
  const metrics = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { search, after: cursor, limit: 50 } } },
    { placeholderData: keepPreviousData },
  );
  const [mayEdit, mayErase] = [useMay("operator"), useMay("admin")];
  const [asked, setAsked] = useState<{ metric: Metric; to: "describe" | "export" | "erase" } | null>(null);
  const close = () => setAsked(null);
  return (
    <Card
      flush
      title="Metrics"
      actions={
        <TextInput
          size="xs"
          aria-label="Find a metric"
          placeholder="Find a metric"
          leftSection={<Search />}
          value={search}
          onChange={(event) => {
            setSearch(event.target.value);
            rewind();
          }}
        />
      }
    >
      <Loaded query={metrics}>
        {({ metrics, next }) =>
          metrics.length ? (
            <>
              <DataTable
                label="Metrics"
                rows={metrics}
                rowKey={(row) => row.id}
                columns={[
                  { title: "Metric", cell: (row) => row.name },
                  { title: "Label", wide: true, cell: (row) => row.label },
                  { title: "Unit", cell: (row) => row.unit },
                  actionsColumn((metric: Metric) => (
                    <>
                      <IconButton
                        icon={Download}
                        label={`Export readings of ${metric.name}`}
                        onClick={() => setAsked({ metric, to: "export" })}
                      />
                      {mayEdit && (
                        <IconButton
                          icon={Pencil}
                          label={`Describe ${metric.name}`}
                          onClick={() => setAsked({ metric, to: "describe" })}
                        />
                      )}
                      {mayErase && (
                        <IconButton
                          icon={Trash2}
                          label={`Delete readings of ${metric.name}`}
                          onClick={() => setAsked({ metric, to: "erase" })}
                        />
                      )}
                    </>
                  )),
                ]}
              />
              {pager(next)}
            </>
          ) : (
            <Empty icon={ChartLine} title="No metrics found">
              A metric is listed when its first reading arrives. Then give it a label and a unit for the
              charts.
            </Empty>
          )
        }
      </Loaded>
      {asked &&
        (asked.to === "describe" ? (
          <Describe metric={asked.metric} onClose={close} />
        ) : (
          <Readings metric={asked.metric} erase={asked.to === "erase"} onClose={close} />
        ))}
    </Card>
  );
}
