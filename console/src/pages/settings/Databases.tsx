import { Badge, Button, Menu, Stack, Text } from "@mantine/core";
import { Database, Plus, Table2 } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { RowMenu } from "@/components/menus";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { formatDuration } from "@/format/time";
import { counted, sentence } from "@/format/words";
import { NewSink, NewSource } from "./databaseDialogs";

type Source = Schemas["Source"];
type Sink = Schemas["Sink"];

const Small = ({ children }: { children: string }) => (
  <Text size="xs" c="dimmed" maw={360} style={{ overflowWrap: "anywhere" }}>
    {children}
  </Text>
);

function State({ row }: { row: Source | Sink }) {
  if (row.error)
    return (
      <>
        <Badge color="red">Failing</Badge>
        <Small>{sentence(row.error)}</Small>
      </>
    );
  if ("status" in row && row.status === "backfilling")
    return <Badge>Reading history, {Math.floor(100 * row.progress)}%</Badge>;
  return row.lag === null ? <Badge>Catching up</Badge> : <Badge color="green">Following</Badge>;
}

export function Databases() {
  const sources = api.useQuery("get", "/sources");
  const sinks = api.useQuery("get", "/sinks");
  const isAdmin = useMay("admin");
  const [adding, setAdding] = useState<"source" | "sink" | null>(null);
  const [doomed, setDoomed] = useState<Source | Sink | null>(null);

  const columns = <Row extends Source | Sink>(
    table: (row: Row) => string,
    own: Column<Row>[],
  ): Column<Row>[] => [
    { title: "Name", cell: (row) => row.name },
    {
      title: "Table",
      wide: true,
      cell: (row) => (
        <>
          {table(row)}
          <Small>{row.url}</Small>
        </>
      ),
    },
    { title: "State", cell: (row) => <State row={row} /> },
    ...own,
    { title: "Lag", right: true, cell: (row) => (row.lag === null ? "–" : formatDuration(row.lag)) },
    actionsColumn(
      (row) =>
        isAdmin && (
          <RowMenu name={row.name}>
            <Menu.Item color="red" onClick={() => setDoomed(row)}>
              Remove
            </Menu.Item>
          </RowMenu>
        ),
    ),
  ];
  const sourceColumns = columns<Source>(
    (row) => row.layout.table,
    [
      {
        title: "Rows",
        right: true,
        cell: (row) => formatNumber(row.rows) + (row.skipped ? `, ${formatNumber(row.skipped)} skipped` : ""),
      },
      { title: "Newest row", wide: true, right: true, cell: (row) => <Ago time={row.newest} /> },
    ],
  );
  const sinkColumns = columns<Sink>(
    (row) => row.plan.table,
    [{ title: "Metrics", wide: true, cell: (row) => row.plan.metrics.join(", ") }],
  );
  const add = (kind: "source" | "sink") =>
    isAdmin && (
      <Button
        size="xs"
        variant={kind === "source" ? "filled" : "default"}
        leftSection={<Plus />}
        onClick={() => setAdding(kind)}
      >
        New {kind}
      </Button>
    );
  const kind = doomed && "layout" in doomed ? "source" : "sink";
  return (
    <Stack gap="sm">
      <Card flush title="Sources" actions={add("source")}>
        <Loaded query={sources}>
          {(rows) =>
            rows.length ? (
              <DataTable label="Sources" rows={rows} rowKey={(row) => row.name} columns={sourceColumns} />
            ) : (
              <Empty icon={Database} title="No sources yet">
                Add one to follow a table in a database of yours, and turn its rows into readings.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <Card flush title="Sinks" actions={add("sink")}>
        <Loaded query={sinks}>
          {(rows) =>
            rows.length ? (
              <DataTable label="Sinks" rows={rows} rowKey={(row) => row.name} columns={sinkColumns} />
            ) : (
              <Empty icon={Table2} title="No sinks yet">
                Add one to keep a table of per-minute summaries in a database of yours.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {adding === "source" && <NewSource onClose={() => setAdding(null)} />}
      {adding === "sink" && <NewSink sources={sources.data ?? []} onClose={() => setAdding(null)} />}
      {doomed && (
        <FormDialog
          title={`Remove ${doomed.name}?`}
          submit={`Remove 1 ${kind}`}
          danger
          onSubmit={() => http.DELETE(`/${kind}s/{name}`, { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          {"layout" in doomed
            ? `The readings from its ${counted(doomed.rows, "row")} stay. New rows are no longer read.`
            : "Its table stays, and is no longer kept up to date."}
        </FormDialog>
      )}
    </Stack>
  );
}
