import { Button, Divider, Group, Paper, SegmentedControl, Text } from "@mantine/core";
import { ReactFlowProvider } from "@xyflow/react";
import { CircleAlert, CircleCheck, Network, PanelLeftClose, Plus, Radio, Redo2, Undo2 } from "lucide-react";
import { useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api } from "@/api/client";
import { useParameters } from "@/components/address";
import { IconButton } from "@/components/IconButton";
import { ErrorState, Loading } from "@/components/states";
import { counted } from "@/format/words";
import { DeviceSelect } from "@/selection/pickers";
import type { Editing } from "../useEditing";
import { Canvas } from "./Canvas";
import classes from "./Designer.module.css";
import { Inspector, Problems } from "./Inspector";
import { Palette } from "./Palette";
import { Section } from "./Section";
import { type Diagram, useDiagram } from "./useDiagram";
import { type Live, useLive } from "./useLive";
import type { Catalogue } from "./wiring";
import { YamlView } from "./YamlView";

const isNarrow = () => matchMedia("(width < 62em)").matches;

function Status({ diagram, live, drawn }: { diagram: Diagram; live: Live; drawn: boolean }) {
  const { faults, stored } = diagram.editing;
  const [first] = [...faults, ...(live.probe?.failures ?? [])];
  const trouble = faults.length ? counted(faults.length, "problem") : first && "Failed here";
  return (
    <Group gap="xs" ml="auto" wrap="nowrap">
      {drawn && stored.mode !== "draft" && (
        <DeviceSelect
          size="xs"
          w={230}
          aria-label="Live values for"
          leftSectionWidth={62}
          leftSectionPointerEvents="none"
          leftSection={
            <Group gap={4} c={live.probe ? "green" : "dimmed"} fz="xs" fw={600} wrap="nowrap">
              <Radio /> Live
            </Group>
          }
          within={live.within}
          value={live.device ?? null}
          onChange={live.choose}
        />
      )}
      {Object.keys(diagram.model.blocks).length > 0 && (
        <Button
          size="compact-xs"
          h={28}
          variant="subtle"
          color={trouble ? "red" : "green"}
          leftSection={trouble ? <CircleAlert /> : <CircleCheck />}
          onClick={() => diagram.reveal(first?.block)}
        >
          {trouble || "No problems"}
        </Button>
      )}
    </Group>
  );
}

function Workbench({ editing, catalogue }: { editing: Editing; catalogue: Catalogue }) {
  const diagram = useDiagram(editing, catalogue);
  const live = useLive(editing.stored);
  const [{ view }, setParameters] = useParameters();
  const unread = editing.typed !== undefined;
  const asYaml = view === "yaml" || unread;
  const { editable } = diagram;
  // A finished model needs the room more than it needs the palette.
  const [paletteOpen, setPaletteOpen] = useState(
    () => !isNarrow() && (innerWidth > 1700 || Object.keys(diagram.model.blocks).length < 3),
  );
  const search = useRef<HTMLInputElement>(null);

  function findBlock() {
    flushSync(() => setPaletteOpen(true));
    if (!isNarrow()) search.current?.focus();
  }

  function togglePalette() {
    if (paletteOpen) setPaletteOpen(false);
    else findBlock();
    diagram.camera.show(diagram.selected);
  }

  return (
    <Paper withBorder className={classes.frame}>
      <Group gap={6} className={classes.toolbar}>
        <SegmentedControl
          size="xs"
          aria-label="View"
          value={asYaml ? "yaml" : "diagram"}
          onChange={(chosen) => setParameters({ view: chosen === "yaml" ? chosen : null })}
          data={[
            { value: "diagram", label: "Diagram", disabled: unread },
            { value: "yaml", label: "YAML" },
          ]}
        />
        {editable && !asYaml && (
          <Button
            size="xs"
            variant="default"
            leftSection={paletteOpen ? <PanelLeftClose /> : <Plus />}
            aria-expanded={paletteOpen}
            onClick={togglePalette}
          >
            {paletteOpen ? "Hide blocks" : "Add block"}
          </Button>
        )}
        {diagram.operator && (
          <>
            <Divider orientation="vertical" my={4} visibleFrom="sm" />
            <IconButton
              className={classes.tool}
              icon={Undo2}
              label="Undo"
              disabled={!editing.undo}
              onClick={() => editing.undo?.()}
            />
            <IconButton
              className={classes.tool}
              icon={Redo2}
              label="Redo"
              disabled={!editing.redo}
              onClick={() => editing.redo?.()}
            />
          </>
        )}
        {editable && !asYaml && (
          <IconButton icon={Network} label="Arrange automatically" onClick={diagram.tidy} />
        )}
        <Status diagram={diagram} live={live} drawn={!asYaml} />
      </Group>
      <div className={classes.body}>
        {editable && paletteOpen && !asYaml && (
          <Palette diagram={diagram} searchRef={search} onAdded={() => isNarrow() && setPaletteOpen(false)} />
        )}
        <div className={classes.stage}>
          {asYaml ? (
            <YamlView diagram={diagram} />
          ) : (
            <Canvas diagram={diagram} live={live} findBlock={findBlock} />
          )}
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a viewer's has nothing else to focus */}
        <section className={classes.inspector} aria-label="Settings" tabIndex={0}>
          {asYaml ? (
            <>
              <Section title="The same model, as text">
                <Text size="xs" c="dimmed">
                  What you type shows in the diagram, and what you draw shows here. Comments are kept. The
                  command line reads the same format.
                </Text>
              </Section>
              <Problems
                diagram={diagram}
                onPick={(block) => {
                  diagram.select([block]);
                  setParameters({ view: null });
                }}
              />
            </>
          ) : (
            <Inspector diagram={diagram} live={live} />
          )}
        </section>
      </div>
    </Paper>
  );
}

export function Designer({ editing }: { editing: Editing }) {
  const { data, error, refetch } = api.useQuery(
    "get",
    "/blocks",
    {},
    { refetchInterval: false, staleTime: 600_000 },
  );
  if (!data) return error ? <ErrorState error={error} retry={refetch} /> : <Loading />;
  return (
    <ReactFlowProvider>
      <Workbench editing={editing} catalogue={data} />
    </ReactFlowProvider>
  );
}
