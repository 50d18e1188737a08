import { Button, Drawer, SegmentedControl, TextInput } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { ChartLine, Download, Pencil, Search, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { DeviceLink, TextButton } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { columnFormat } from "@/format/numbers";
import { ReadingsDialog } from "./ReadingsDialog";

type Metric = Schemas["Metric"];

const PAGE = 50;

interface Props {
  metric: Metric;
  onClose: () => void;
}

function Describe({ metric: { name, label, unit }, onClose }: Props) {
  const [changes, setChanges] = useState<Schemas["MetricEdit"]>({});
  const save = () =>
    http.PATCH("/metrics/{name}", { params: { path: { name } }, body: { ...changes, was: { label, unit } } });
  return (
    <FormDialog title={`Describe ${name}`} submit="Save" onSubmit={save} onClose={onClose}>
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

/** The newest reading of each device that has one. */
function Latest({ metric: { name, label, unit }, onClose }: Props) {
  const [order, setOrder] = useState("highest");
  const { cursor, pager } = usePages();
  const ranking =
    order === "all" ? { after: cursor, limit: PAGE } : { top: PAGE, order: order as "highest" | "lowest" };
  const latest = api.useQuery("get", "/latest", {
    params: { query: { query: "*", metric: [name], ...ranking } },
  });
  const format = columnFormat(
    latest.data?.readings.map(({ value }) => (typeof value === "number" ? value : null)) ?? [],
    unit,
  );
  return (
    <Drawer opened size={520} title={`Newest readings of ${label ?? name}`} onClose={onClose}>
      <SegmentedControl
        mb="sm"
        aria-label="Which"
        value={order}
        onChange={setOrder}
        data={[
          { value: "highest", label: "Highest" },
          { value: "lowest", label: "Lowest" },
          { value: "all", label: "By device" },
        ]}
      />
      <Card flush>
        <Loaded query={latest}>
          {({ readings, next }) => (
            <>
              {readings.length ? (
                <DataTable
                  label="Newest readings"
                  rows={readings}
                  rowKey={(row) => `${row.device}/${row.metric}`}
                  columns={[
                    { title: "Device", cell: (row) => <DeviceLink name={row.device} /> },
                    {
                      title: "Value",
                      right: true,
                      cell: (row) =>
                        row.digits ?? (typeof row.value === "number" ? format(row.value) : String(row.value)),
                    },
                    { title: "Time", right: true, cell: (row) => <Ago time={row.time} /> },
                  ]}
                />
              ) : (
                <Empty title="No readings here">Only numbers are ranked. Text is listed by device.</Empty>
              )}
              {order === "all" && pager(next)}
            </>
          )}
        </Loaded>
      </Card>
    </Drawer>
  );
}

export function Metrics() {
  const [search, setSearch] = useState("");
  const { cursor, pager, rewind } = usePages<string>();
  const metrics = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { search, after: cursor, limit: PAGE } } },
    { placeholderData: keepPreviousData },
  );
  const [mayEdit, mayErase] = [useMay("operator"), useMay("admin")];
  const [asked, setAsked] = useState<{
    metric?: Metric;
    to: "latest" | "describe" | "export" | "erase";
  } | null>(null);
  const close = () => setAsked(null);
  return (
    <Card
      flush
      title="Metrics"
      actions={
        <>
          <TextInput
            size="xs"
            w={150}
            aria-label="Find a metric"
            placeholder="Find a metric"
            leftSection={<Search />}
            value={search}
            onChange={(event) => {
              setSearch(event.target.value);
              rewind();
            }}
          />
          <Button
            size="xs"
            variant="default"
            leftSection={<Download />}
            onClick={() => setAsked({ to: "export" })}
          >
            Export readings
          </Button>
        </>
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
                  {
                    title: "Metric",
                    cell: (metric) => (
                      <TextButton onClick={() => setAsked({ metric, to: "latest" })}>
                        {metric.name}
                      </TextButton>
                    ),
                  },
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
      {asked?.to === "latest" && asked.metric && <Latest metric={asked.metric} onClose={close} />}
      {asked?.to === "describe" && asked.metric && <Describe metric={asked.metric} onClose={close} />}
      {(asked?.to === "export" || asked?.to === "erase") && (
        <ReadingsDialog
          metrics={asked.metric ? [asked.metric.name] : []}
          erase={asked.to === "erase"}
          onClose={close}
        />
      )}
    </Card>
  );
}
