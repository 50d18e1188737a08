import { Group, Kbd, Text, Textarea, Title, UnstyledButton } from "@mantine/core";
import { CircleAlert } from "lucide-react";
import { Fragment } from "react";
import { counted } from "@/format/words";
import { DevicesField } from "../DevicesField";
import { own } from "../document";
import { BlockForm, SelectionActions } from "./BlockForm";
import classes from "./Designer.module.css";
import { describeFault } from "./looks";
import { Parameters } from "./Parameters";
import { Section } from "./Section";
import type { Diagram } from "./useDiagram";
import type { Live } from "./useLive";
import { SHORTCUTS } from "./useShortcuts";

export function Problems({ diagram, onPick }: { diagram: Diagram; onPick: (block: string) => void }) {
  const { faults } = diagram.editing;
  if (!faults.length || !Object.keys(diagram.model.blocks).length) return null;
  return (
    <Section title="Problems">
      {faults.map((fault, place) => (
        <UnstyledButton
          key={place}
          className={classes.fault}
          disabled={!fault.block}
          onClick={() => onPick(fault.block ?? "")}
        >
          <CircleAlert />
          <span>
            <b>{fault.block}</b> {describeFault(fault)}
          </span>
        </UnstyledButton>
      ))}
    </Section>
  );
}

function ModelForm({ diagram }: { diagram: Diagram }) {
  const model = diagram.editing.work.document;
  return (
    <>
      <Section title="Model" disabled={!diagram.operator}>
        <Textarea
          size="xs"
          label="Description"
          placeholder="What it watches for"
          autosize
          minRows={2}
          readOnly={!diagram.editable}
          value={model.description}
          onChange={(event) => diagram.edit({ ...model, description: event.target.value }, "description")}
        />
        <DevicesField
          label="Runs on"
          otherwise="All devices"
          value={model.devices}
          onChange={(devices) => diagram.edit({ ...model, devices }, "devices")}
        />
      </Section>
      <Parameters diagram={diagram} />
      <Problems diagram={diagram} onPick={diagram.reveal} />
      {diagram.editable && (
        <details className={classes.keys}>
          <summary>Keyboard</summary>
          <dl>
            {SHORTCUTS.map(([keys, meaning]) => (
              <Fragment key={keys}>
                <dt>
                  <Kbd size="xs">{keys}</Kbd>
                </dt>
                <dd>{meaning}</dd>
              </Fragment>
            ))}
          </dl>
        </details>
      )}
    </>
  );
}

/** The settings of what is selected, or else of the model. */
export function Inspector({ diagram, live }: { diagram: Diagram; live: Live }) {
  const { only, selected, model } = diagram;
  const entry = only === undefined ? undefined : own(model.blocks, only);
  if (only !== undefined && entry)
    return <BlockForm key={only} diagram={diagram} live={live} name={only} entry={entry} />;
  if (!selected.length) return <ModelForm diagram={diagram} />;
  return (
    <Section>
      <Group wrap="nowrap">
        <Title order={2}>{counted(selected.length, "block")}</Title>
        <SelectionActions diagram={diagram} />
      </Group>
      <Text size="xs" c="dimmed">
        Drag them together, or copy them into another model.
      </Text>
    </Section>
  );
}
