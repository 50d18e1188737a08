import {
  Handle,
  type Node,
  type NodeProps,
  Position,
  useConnection,
  useUpdateNodeInternals,
} from "@xyflow/react";
import { createContext, use, useEffect, useRef } from "react";
import { asText, humanize } from "@/format/words";
import { type Entry, own, settingsOf } from "../document";
import classes from "./Canvas.module.css";
import { CategoryIcon, describeFault, wireStyle } from "./looks";
import type { Diagram } from "./useDiagram";
import type { Live } from "./useLive";
import {
  type Definition,
  definitionOf,
  type End,
  inputsOf,
  outputsOf,
  type Port,
  refusal,
  samePort,
  TYPE_NAMES,
} from "./wiring";

export const CanvasContext = createContext(null as unknown as { diagram: Diagram; live: Live });

/** The canvas puts ids into CSS selectors, where a quote in a name would break them. */
export const idOf = encodeURIComponent;
export const endOf = (node: string, handle?: string | null): End => ({
  block: decodeURIComponent(node),
  port: decodeURIComponent(handle ?? ""),
});

/** The settings that were given. The one that a block cannot do without needs no label. */
function summarize(entry: Entry, definition?: Definition) {
  const main = definition?.parameters.find(({ required }) => required)?.name;
  return Object.entries(settingsOf(entry))
    .sort(([one], [other]) => Number(other === main) - Number(one === main))
    .map(([key, value]) => {
      const seconds =
        typeof value === "number" &&
        definition?.parameters.some(({ name, kind }) => name === key && kind === "duration");
      return `${key === main ? "" : `${key.replaceAll("_", " ")} `}${asText(value)}${seconds ? "s" : ""}`;
    })
    .join(" · ");
}

function PortRow({ block, port, output }: { block: string; port: Port; output?: boolean }) {
  const { catalogue, model, editable, editing } = use(CanvasContext).diagram;
  const here = { block, port: port.name };
  const refused = useConnection(({ fromHandle: start }) => {
    if (!start) return false;
    const there = endOf(start.nodeId, start.id);
    if ((start.type === "source") === !!output) return there.block !== block || there.port !== port.name;
    return !!(output ? refusal(catalogue, model, here, there) : refusal(catalogue, model, there, here));
  });
  const faulty =
    !output && editing.faults.some((fault) => fault.block === block && samePort(fault.port ?? "", port.name));
  return (
    <div
      className={classes.port}
      style={wireStyle(port.type)}
      data-refused={refused || undefined}
      data-faulty={faulty || undefined}
      title={`${humanize(TYPE_NAMES[port.type])}. ${port.description}`}
    >
      <Handle
        id={idOf(port.name)}
        type={output ? "source" : "target"}
        position={output ? Position.Right : Position.Left}
        isConnectable={editable}
        className={classes.handle}
        data-type={port.type}
        data-open={(!output && !own(own(model.blocks, block)?.inputs, port.name)) || undefined}
      />
      <span>{port.name}</span>
    </div>
  );
}

export function BlockNode({ id, selected }: NodeProps<Node>) {
  const { diagram, live } = use(CanvasContext);
  const { catalogue, model, editing } = diagram;
  const name = decodeURIComponent(id);
  const entry = own(model.blocks, name) ?? { type: "" };
  const definition = definitionOf(catalogue, entry);
  const [inputs, outputs] = [inputsOf(catalogue, entry), outputsOf(catalogue, model, name)];
  const summary = summarize(entry, definition);
  const problems = [
    ...editing.faults.filter(({ block }) => block === name).map(describeFault),
    ...live.failuresOf(name),
  ];

  const update = useUpdateNodeInternals();
  const ports = JSON.stringify([inputs, outputs].map((side) => side.map((port) => port.name)));
  const measured = useRef(ports);
  useEffect(() => {
    if (measured.current !== ports) update(id);
    measured.current = ports;
  });

  return (
    <div
      className={classes.block}
      data-selected={selected || undefined}
      data-faulty={problems.length > 0 || undefined}
    >
      <div className={classes.head}>
        <CategoryIcon category={definition?.category} />
        <div>
          <b title={name}>{name}</b>
          <small>{definition?.title ?? entry.type}</small>
        </div>
      </div>
      {summary && (
        <div className={classes.summary} title={summary}>
          {summary}
        </div>
      )}
      <div className={classes.ports}>
        <div>
          {inputs.map((port) => (
            <PortRow key={port.name} block={name} port={port} />
          ))}
        </div>
        <div>
          {outputs.map((port) => (
            <PortRow key={port.name} block={name} port={port} output />
          ))}
        </div>
      </div>
      {problems.length > 0 && (
        <div className={classes.problem} title={problems.join("\n")}>
          <span>
            {problems[0]}
            {problems.length > 1 && ` And ${problems.length - 1} more.`}
          </span>
        </div>
      )}
    </div>
  );
}
