import "@xyflow/react/dist/base.css";

import { ActionIcon, Alert } from "@mantine/core";
import { useTimeout } from "@mantine/hooks";
import {
  Background,
  type Connection,
  type HandleType,
  type Node,
  type OnConnectEnd,
  type OnEdgesChange,
  type OnNodesChange,
  Panel,
  Position,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import { Maximize, Workflow, ZoomIn, ZoomOut } from "lucide-react";
import { type DragEvent, memo, useMemo, useRef, useState } from "react";
import { IconButton } from "@/components/IconButton";
import { Empty } from "@/components/states";
import { sentence } from "@/format/words";
import { own, same } from "../document";
import { BlockNode, CanvasContext, endOf, idOf } from "./BlockNode";
import classes from "./Canvas.module.css";
import { BLOCK_WIDTH, GRID, heightOf, ROW, rowsOf } from "./layout";
import { DRAGGED_BLOCK } from "./Palette";
import { LEAST_ZOOM } from "./useCamera";
import type { Diagram } from "./useDiagram";
import type { Live } from "./useLive";
import { useShortcuts } from "./useShortcuts";
import { WireEdge, type WireEdgeType } from "./WireEdge";
import { refusal, wiresOf } from "./wiring";

const NODE_TYPES = { block: memo(BlockNode) };
const EDGE_TYPES = { wire: memo(WireEdge) };
const NO_DATA = {};
const SNAP: [number, number] = [GRID, GRID];
const MANY = ["Shift", "Control", "Meta"];
/** In a larger model, blocks out of view are not drawn, so that typing stays quick. */
const ALL_DRAWN = 40;

const endsOf = (wire: Connection | WireEdgeType) =>
  [endOf(wire.source, wire.sourceHandle), endOf(wire.target, wire.targetHandle)] as const;

/** A block's size and handles before it has been measured. Without them it would be drawn even out of view. */
function outline({ catalogue, model }: Pick<Diagram, "catalogue" | "model">, name: string): Partial<Node> {
  const { inputs, outputs } = rowsOf(catalogue, model, name);
  const side = (rows: typeof inputs, type: HandleType, position: Position, edge: number) =>
    rows.map(({ port, y }) => ({
      id: idOf(port),
      type,
      position,
      x: edge - ROW / 2,
      y,
      width: ROW,
      height: ROW,
    }));
  return {
    initialWidth: BLOCK_WIDTH,
    initialHeight: heightOf(catalogue, model, name),
    handles: [
      ...side(inputs, "target", Position.Left, 0),
      ...side(outputs, "source", Position.Right, BLOCK_WIDTH),
    ],
  };
}

/** The document says where blocks are. Only their sizes, and their places during a drag, are kept here. */
function useNodes({ catalogue, model, selected, select, edit }: Diagram) {
  const [passing, setPassing] = useState(new Map<string, Node>());
  const nodes = useMemo(
    () =>
      Object.keys(model.blocks).map((name): Node => {
        const { measured, dragging, position } = passing.get(idOf(name)) ?? {};
        return {
          id: idOf(name),
          type: "block",
          data: NO_DATA,
          ariaLabel: `Block ${name}`,
          selected: selected.includes(name),
          position: (dragging ? position : own(model.layout, name)) ?? { x: 0, y: 0 },
          ...(measured?.width ? { measured } : outline({ catalogue, model }, name)),
          dragging,
        };
      }),
    [catalogue, model, selected, passing],
  );
  const latest = useRef(nodes);
  latest.current = nodes;

  const onChange: OnNodesChange = (changes) => {
    const before = latest.current;
    const next = changes.applyTo(before);
    latest.current = next;
    setPassing(new Map(next.map((node) => [node.id, node])));
    const chosen = (all: Node[]) =>
      all.filter((node) => node.selected).map(({ id }) => decodeURIComponent(id));
    if (!same(chosen(before), chosen(next))) select(chosen(next));
    const moved = next.some(
      (node, place) =>
        !node.dragging && (before[place]?.dragging || !same(node.position, before[place]?.position)),
    );
    const layout = Object.fromEntries(
      next.map(({ id, position: { x, y } }) => [decodeURIComponent(id), { x, y }]),
    );
    if (moved && !same(layout, model.layout)) edit({ ...model, layout }, `move ${chosen(next)}`);
  };
  return [nodes, onChange] as const;
}

interface CanvasProps {
  diagram: Diagram;
  live: Live;
  findBlock: () => void;
}

export function Canvas({ diagram, live, findBlock }: CanvasProps) {
  const { catalogue, model, editable } = diagram;
  const flow = useReactFlow();
  const [nodes, onNodesChange] = useNodes(diagram);
  const context = useMemo(() => ({ diagram, live }), [diagram, live]);
  const [refused, setRefused] = useState<string | null>(null);
  const fading = useTimeout(() => setRefused(null), 6000);
  useShortcuts(diagram, findBlock);

  const edges = useMemo(
    () =>
      wiresOf(catalogue, model).map(
        (wire): WireEdgeType => ({
          id: `${idOf(wire.to.block)}/${idOf(wire.to.port)}`,
          type: "wire",
          data: { wire },
          source: idOf(wire.from.block),
          sourceHandle: idOf(wire.from.port),
          target: idOf(wire.to.block),
          targetHandle: idOf(wire.to.port),
          selected: same(wire.to, diagram.wire),
          ariaLabel: `Wire from ${wire.from.block}.${wire.from.port} to ${wire.to.block}.${wire.to.port}`,
        }),
      ),
    [catalogue, model, diagram.wire],
  );
  const onEdgesChange: OnEdgesChange<WireEdgeType> = (changes) =>
    diagram.selectWire(changes.applyTo(edges).find((edge) => edge.selected)?.data?.wire.to ?? null);

  const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle: start, toHandle: end }) => {
    fading.clear();
    setRefused(null);
    if (isValid || !start) return;
    const here = endOf(start.nodeId, start.id);
    if (end) {
      const there = endOf(end.nodeId, end.id);
      const [from, to] = start.type === "source" ? [here, there] : [there, here];
      setRefused(refusal(catalogue, model, from, to));
      fading.start();
    } else if (
      start.type === "source" &&
      event instanceof MouseEvent &&
      (event.target as Element).matches(".react-flow__pane")
    ) {
      diagram.setLead({
        from: here,
        at: flow.screenToFlowPosition({ x: event.clientX, y: event.clientY - 60 }),
      });
      findBlock();
    }
  };

  function drop(event: DragEvent) {
    const definition = catalogue.blocks.find(
      ({ type }) => type === event.dataTransfer.getData(DRAGGED_BLOCK),
    );
    if (!definition) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    diagram.add(definition, { x: x - BLOCK_WIDTH / 2, y: y - 20 });
  }

  const notice = refused ?? (live.error && `No live values. ${sentence(live.error.message)}`);
  return (
    <CanvasContext value={context}>
      <ReactFlow
        className={classes.canvas}
        aria-label="Diagram"
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        onEdgesChange={onEdgesChange}
        isValidConnection={(wire) => !refusal(catalogue, model, ...endsOf(wire))}
        onConnect={(wire) => diagram.connect(...endsOf(wire))}
        onConnectEnd={onConnectEnd}
        onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED_BLOCK) && event.preventDefault()}
        onDrop={drop}
        nodesDraggable={editable}
        nodesConnectable={editable}
        deleteKeyCode={null}
        multiSelectionKeyCode={MANY}
        connectionRadius={16}
        onlyRenderVisibleElements={nodes.length > ALL_DRAWN}
        snapToGrid
        snapGrid={SNAP}
        minZoom={LEAST_ZOOM}
        maxZoom={1.6}
        onInit={() => diagram.camera.show(diagram.selected)}
        proOptions={{ hideAttribution: true }}
      >
        <Background gap={2 * GRID} size={1.2} />
        {!nodes.length && (
          <div className={classes.hint}>
            <Empty icon={Workflow} title="Start with an input">
              Choose Measurement among the blocks. Each block that you choose next is wired to the selected
              one.
            </Empty>
          </div>
        )}
        {notice && (
          <Panel position="top-center" className={classes.notice}>
            <Alert color={refused ? "red" : "gray"} py={6} px="sm">
              {notice}
            </Alert>
          </Panel>
        )}
        <Panel position="bottom-left">
          <ActionIcon.Group>
            <IconButton variant="default" icon={ZoomOut} label="Zoom out" onClick={() => flow.zoomOut()} />
            <IconButton variant="default" icon={ZoomIn} label="Zoom in" onClick={() => flow.zoomIn()} />
            <IconButton
              variant="default"
              icon={Maximize}
              label="Show everything"
              onClick={diagram.camera.showAll}
            />
          </ActionIcon.Group>
        </Panel>
      </ReactFlow>
    </CanvasContext>
  );
}
