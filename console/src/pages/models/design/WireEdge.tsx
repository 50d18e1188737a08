import { ActionIcon } from "@mantine/core";
import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, getBezierPath } from "@xyflow/react";
import { X } from "lucide-react";
import { use } from "react";
import type { Schemas } from "@/api/client";
import { formatCompact } from "@/format/numbers";
import { formatAgo } from "@/format/time";
import { asText } from "@/format/words";
import { CanvasContext } from "./BlockNode";
import classes from "./Canvas.module.css";
import { wireStyle } from "./looks";
import { resolve, samePort, type Wire } from "./wiring";

export type WireEdgeType = Edge<{ wire: Wire }>;

/** From the edge of a handle to its mark. */
const INSET = 5;

function reading({ type, value, time }: Schemas["ProbedWire"]) {
  if (type === "pulse") return time && formatAgo(time);
  return typeof value === "number" ? formatCompact(value) : value == null ? null : asText(value);
}

export function WireEdge({ data, selected, ...ends }: EdgeProps<WireEdgeType>) {
  const { diagram, live } = use(CanvasContext);
  const { from, to, type } = (data as { wire: Wire }).wire;
  const [path, x, y] = getBezierPath({
    ...ends,
    sourceX: ends.sourceX - INSET,
    targetX: ends.targetX + INSET,
  });
  // A wire that has been moved since the last save carries nothing yet.
  const probed = live.probe?.wires.find(({ block, port, source }) => {
    if (block !== to.block || !samePort(port, to.port)) return false;
    const running = resolve(diagram.catalogue, diagram.model, source)?.from;
    return running?.block === from.block && running.port === from.port;
  });
  const shown = probed && reading(probed);
  const place = { ...wireStyle(type), transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` };
  return (
    <>
      <BaseEdge
        path={path}
        className={classes.wire}
        style={wireStyle(type)}
        data-type={type}
        data-strong={selected || probed?.value === true || undefined}
      />
      <EdgeLabelRenderer>
        {selected && diagram.editable ? (
          <div className={`${classes.cut} nopan`} style={place}>
            <ActionIcon
              variant="default"
              size={22}
              radius="xl"
              aria-label="Remove the wire"
              onClick={diagram.remove}
            >
              <X />
            </ActionIcon>
          </div>
        ) : (
          shown && (
            <div
              className={classes.value}
              style={place}
              title={`${to.block}.${to.port}: ${asText(probed.value)}`}
            >
              {shown}
            </div>
          )
        )}
      </EdgeLabelRenderer>
    </>
  );
}
