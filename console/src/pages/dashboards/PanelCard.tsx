import { Group, Paper, Title } from "@mantine/core";
import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { useAction } from "@/api/client";
import { downloadSeries } from "@/charts/useSeries";
import { IconButton } from "@/components/IconButton";
import { ChartPanel } from "./ChartPanel";
import classes from "./Dashboard.module.css";
import { type PanelProps, panelQuery } from "./panelQuery";
import { TablePanel, TopPanel, ValuePanel } from "./SummaryPanels";

const BODIES = { chart: ChartPanel, value: ValuePanel, table: TablePanel, top: TopPanel };

/** `handle` comes before the title, and `actions` take the place of the download button. */
export function PanelCard({
  panel,
  view,
  handle,
  actions,
}: PanelProps & { handle?: ReactNode; actions?: ReactNode }) {
  const Body = BODIES[panel.kind];
  const download = useAction(() => downloadSeries(panel.title, panelQuery(panel, view)));
  return (
    <Paper withBorder component="section" aria-label={panel.title} className={classes.panel}>
      <Group gap={2} wrap="nowrap" className={classes.heading}>
        {handle}
        <Title order={2} title={panel.title}>
          {panel.title}
        </Title>
        {actions ?? (
          <IconButton
            icon={Download}
            label="Download as CSV"
            className={classes.download}
            loading={download.isPending}
            onClick={() => download.mutate()}
          />
        )}
      </Group>
      <div className={classes.body}>
        <Body panel={panel} view={view} />
      </div>
    </Paper>
  );
}
