import { Button, Group, Title } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { ChartLine, Maximize, Minimize, Pencil } from "lucide-react";
import { api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { describeRange } from "@/charts/range";
import { useParameters } from "@/components/address";
import { IconButton } from "@/components/IconButton";
import { Card, PageHeader } from "@/components/layout";
import { onDemand } from "@/components/onDemand";
import { Empty, Loaded } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { Controls, useView } from "./Controls";
import classes from "./Dashboard.module.css";
import type { Design } from "./design";
import type { Draft } from "./Editor";
import { Grid } from "./Grid";

const Editor = onDemand("Editor", () => import("./Editor"));

function Wall({ design }: { design: Design }) {
  const [, setParameters] = useParameters();
  const view = useView(design);
  function leave() {
    setParameters({ wall: null });
    if (document.fullscreenElement) void document.exitFullscreen();
  }
  useHotkeys([["Escape", leave]]);
  return (
    <div className={classes.wall}>
      <Group mb="xs" c="dimmed">
        <Title order={1} flex={1} c="var(--mantine-color-text)">
          {design.title}
        </Title>
        {describeRange(view.range)}
        <IconButton icon={Minimize} label="Leave full screen" onClick={leave} />
      </Group>
      <Grid panels={design.panels} view={view} />
    </div>
  );
}

function Saved({ dashboard: { design }, edit }: { dashboard: Schemas["Dashboard"]; edit: () => void }) {
  const [{ wall }, setParameters] = useParameters();
  const view = useView(design);
  const mayEdit = useMay("operator");
  function fillScreen() {
    setParameters({ wall: 1 });
    if (document.fullscreenEnabled) void document.documentElement.requestFullscreen();
  }
  if (wall) return <Wall design={design} />;
  return (
    <>
      <PageHeader title={design.title} parent={{ label: "Dashboards", href: "/dashboards" }}>
        <Controls design={design} />
        <IconButton
          icon={Maximize}
          label="Full screen"
          variant="default"
          size={36}
          visibleFrom="sm"
          onClick={fillScreen}
        />
        {mayEdit && (
          <Button variant="default" leftSection={<Pencil />} onClick={edit}>
            Edit
          </Button>
        )}
      </PageHeader>
      {design.panels.length ? (
        <Grid panels={design.panels} view={view} />
      ) : (
        <Card>
          <Empty icon={ChartLine} title="No panels yet">
            Edit this dashboard to add a chart.
          </Empty>
        </Card>
      )}
    </>
  );
}

export function DashboardPage({ name }: { name: string }) {
  const saved = api.useQuery("get", "/dashboards/{name}", { params: { path: { name } } });
  const [draft, setDraft] = useDraft<Draft>(`dashboard.${name}`);
  const mayEdit = useMay("operator");
  if (draft && mayEdit)
    return <Editor name={name} draft={draft} onChange={setDraft} reload={saved.refetch} />;
  // Not through `Loaded`, whose greying out would undo the wall's fixed place: each panel marks itself as stale.
  if (!saved.data) return <Loaded query={saved}>{() => null}</Loaded>;
  const { design, version } = saved.data;
  return <Saved dashboard={saved.data} edit={() => setDraft({ design, version })} />;
}
