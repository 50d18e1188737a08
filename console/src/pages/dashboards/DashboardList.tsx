import { Button, TextInput } from "@mantine/core";
import { ChartLine, Copy, Plus, Search, Trash2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { href } from "@/components/address";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card, PageHeader } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { counted } from "@/format/words";
import { nameFor } from "./design";
import type { Draft } from "./Editor";

type Summary = Schemas["DashboardSummary"];

/** With fewer dashboards than this, there is nothing to search. */
const SEARCH_FROM = 8;

function CreateDialog({
  source,
  taken,
  onClose,
}: {
  source?: Summary;
  taken: string[];
  onClose: () => void;
}) {
  const [title, setTitle] = useState(source ? `${source.title}, copy` : "");
  const [, navigate] = useLocation();
  const name = nameFor(title, taken);
  const [, setDraft] = useDraft<Draft>(`dashboard.${name}`);
  async function create() {
    const copied =
      source && (await body(http.GET("/dashboards/{name}", { params: { path: { name: source.name } } })));
    const { design, version } = await body(
      http.PUT("/dashboards/{name}", {
        params: { path: { name } },
        body: { ...copied?.design, title: title.trim(), version: 0 },
      }),
    );
    setDraft({ design, version });
    navigate(href.dashboard(name));
  }
  return (
    <FormDialog
      title={source ? "Copy dashboard" : "New dashboard"}
      submit="Create"
      disabled={!title.trim()}
      onSubmit={create}
      onClose={onClose}
    >
      <TextInput
        label="Title"
        data-autofocus
        value={title}
        onChange={(event) => setTitle(event.target.value)}
      />
    </FormDialog>
  );
}

export function DashboardList() {
  const dashboards = api.useQuery("get", "/dashboards");
  const mayEdit = useMay("operator");
  const [search, setSearch] = useState("");
  const [creating, setCreating] = useState<{ source?: Summary } | null>(null);
  const [doomed, setDoomed] = useState<Summary | null>(null);
  const names = dashboards.data?.map((dashboard) => dashboard.name) ?? [];
  const columns: Column<Summary>[] = [
    { title: "Dashboard", cell: (row) => <TextLink to={href.dashboard(row.name)}>{row.title}</TextLink> },
    { title: "Panels", cell: (row) => row.panel_count },
    {
      title: "Last saved",
      wide: true,
      cell: (row) => (
        <>
          <Ago time={row.updated_at} /> by {row.updated_by}
        </>
      ),
    },
    actionsColumn(
      (row) =>
        mayEdit && (
          <>
            <IconButton
              icon={Copy}
              label={`Copy ${row.title}`}
              onClick={() => setCreating({ source: row })}
            />
            <IconButton icon={Trash2} label={`Delete ${row.title}`} onClick={() => setDoomed(row)} />
          </>
        ),
    ),
  ];
  return (
    <>
      <PageHeader title="Dashboards">
        {names.length >= SEARCH_FROM && (
          <TextInput
            aria-label="Search"
            placeholder="Search"
            leftSection={<Search />}
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        )}
        {mayEdit && (
          <Button leftSection={<Plus />} onClick={() => setCreating({})}>
            New dashboard
          </Button>
        )}
      </PageHeader>
      <Card flush>
        <Loaded query={dashboards}>
          {(rows) =>
            rows.length ? (
              <DataTable
                label="Dashboards"
                rows={rows.filter((row) => row.title.toLowerCase().includes(search.toLowerCase()))}
                rowKey={(row) => row.name}
                columns={columns}
              />
            ) : (
              <Empty icon={ChartLine} title="No dashboards yet">
                Make one to keep live charts of a group or a whole fleet on one page. Each device's own page
                has its charts already.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {creating && <CreateDialog source={creating.source} taken={names} onClose={() => setCreating(null)} />}
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.title}?`}
          submit="Delete dashboard"
          danger
          done="Dashboard deleted."
          onClose={() => setDoomed(null)}
          onSubmit={() =>
            http.DELETE("/dashboards/{name}", {
              params: { path: { name: doomed.name }, query: { version: doomed.version } },
            })
          }
        >
          This deletes {counted(doomed.panel_count, "panel")}, for everyone. No readings are deleted.
        </FormDialog>
      )}
    </>
  );
}
