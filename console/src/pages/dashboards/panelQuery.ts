import { chartQuery } from "@/charts/MetricChart";
import type { Range } from "@/charts/range";
import type { SeriesQuery } from "@/charts/series";
import { allOf } from "@/selection/fields";
import type { Panel } from "./design";

/** What a dashboard's viewer has chosen. */
export interface View {
  query: string;
  range: Range;
  zoom?: (from: number, to: number) => void;
}

export interface PanelProps {
  panel: Panel;
  view: View;
}

export const splitOf = (panel: Panel) =>
  panel.kind === "value" ? null : panel.kind === "chart" ? panel.by : (panel.by ?? "device");

export function panelQuery(panel: Panel, { query, range }: View): SeriesQuery {
  const [isChart, by] = [panel.kind === "chart", splitOf(panel)];
  return {
    ...chartQuery({
      traces: panel.traces,
      selection: { query: allOf(query, panel.query) },
      range,
      by,
      every: isChart ? panel.every : "all",
      bands: isChart && panel.bands,
    }),
    ...(by && !(isChart && panel.every === "raw") && { top: panel.top, order: panel.order }),
  };
}
