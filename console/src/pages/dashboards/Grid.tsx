import type { CSSProperties, ReactNode } from "react";
import classes from "./Dashboard.module.css";
import { type Panel, packed, readingOrder } from "./design";
import { PanelCard } from "./PanelCard";
import type { View } from "./panelQuery";

interface GridProps {
  panels: Panel[];
  view: View;
  actions?: (index: number, panel: Panel) => ReactNode;
}

export function Grid({ panels, view, actions }: GridProps) {
  return (
    <div className={classes.grid}>
      {readingOrder(packed(panels)).map(([index, panel]) => {
        const { x, y, w, h } = panel.place;
        const place = { "--column": x + 1, "--row": y + 1, "--width": w, "--height": h } as CSSProperties;
        return (
          <div key={index} className={classes.cell} style={place}>
            <PanelCard panel={panel} view={view} actions={actions?.(index, panel)} />
          </div>
        );
      })}
    </div>
  );
}
