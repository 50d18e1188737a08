import "react-grid-layout/css/styles.css";

import { Copy, GripVertical, Pencil, Trash2 } from "lucide-react";
import type { KeyboardEvent } from "react";
import GridLayout, { type Layout, useContainerWidth } from "react-grid-layout";
import { IconButton } from "@/components/IconButton";
import classes from "./Dashboard.module.css";
import { COLUMNS, nudged, type Panel, packed, withPanel } from "./design";
import { Grid } from "./Grid";
import { PanelCard } from "./PanelCard";
import type { View } from "./panelQuery";

const GRID = { cols: COLUMNS, rowHeight: 46, margin: [12, 12], containerPadding: [0, 0] } as const;
const DRAG = { handle: `.${classes.heading}`, cancel: "button:not([data-grip])" };
/** Below this, twelve columns are too narrow to hold a panel's buttons, so panels cannot be dragged. */
const LEAST_WIDTH = 520;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface EditGridProps {
  panels: Panel[];
  view: View;
  onChange: (panels: Panel[]) => void;
  onEdit: (index: number, panel: Panel) => void;
}

export function EditGrid({ panels, view, onChange, onEdit }: EditGridProps) {
  const { width, containerRef, mounted } = useContainerWidth({ measureBeforeMount: true });

  function arrange(layout: Layout) {
    const places = new Map(layout.map(({ i, x, y, w, h }) => [Number(i), { x, y, w, h }]));
    onChange(panels.map((panel, index) => ({ ...panel, place: places.get(index) ?? panel.place })));
  }
  function arrangeByKey(event: KeyboardEvent, index: number, panel: Panel) {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    const place = { ...panel.place, w: panel.place.w + arrow[0], h: panel.place.h + arrow[1] };
    onChange(
      event.shiftKey ? packed(panels.with(index, { ...panel, place })) : nudged(panels, index, ...arrow),
    );
  }
  const actions = (index: number, panel: Panel) => (
    <>
      <IconButton icon={Pencil} label="Edit panel" onClick={() => onEdit(index, panel)} />
      <IconButton icon={Copy} label="Duplicate panel" onClick={() => onChange(withPanel(panels, panel))} />
      <IconButton
        icon={Trash2}
        label="Remove panel"
        onClick={() => onChange(packed(panels.toSpliced(index, 1)))}
      />
    </>
  );
  return (
    <div ref={containerRef} className={classes.editing}>
      {mounted && width < LEAST_WIDTH && <Grid panels={panels} view={view} actions={actions} />}
      {mounted && width >= LEAST_WIDTH && (
        <GridLayout
          width={width}
          gridConfig={GRID}
          dragConfig={DRAG}
          onDragStop={arrange}
          onResizeStop={arrange}
          layout={panels.map((panel, index) => ({ ...panel.place, i: String(index), minW: 2, minH: 2 }))}
        >
          {panels.map((panel, index) => (
            <div key={index}>
              <PanelCard
                panel={panel}
                view={view}
                handle={
                  <IconButton
                    data-grip
                    icon={GripVertical}
                    label="Move with the arrow keys, resize with Shift"
                    onKeyDown={(event) => arrangeByKey(event, index, panel)}
                  />
                }
                actions={actions(index, panel)}
              />
            </div>
          ))}
        </GridLayout>
      )}
    </div>
  );
}
