import { Anchor, Button, Group, Select, Stack, Text, Title } from "@mantine/core";
import { Copy, Trash2, X } from "lucide-react";
import { useState } from "react";
import { IconButton } from "@/components/IconButton";
import { Problem } from "@/components/states";
import { type Entry, own, settingsOf } from "../document";
import { renameInText } from "../yaml";
import { renameBlock, renameInput, setSetting, setWire } from "./edits";
import { NameInput } from "./inputs";
import { CategoryIcon, describeFault, Prose } from "./looks";
import { Section } from "./Section";
import { DESCRIPTION_BELOW, SettingField } from "./SettingField";
import type { Diagram } from "./useDiagram";
import type { Live } from "./useLive";
import {
  definitionOf,
  inputsOf,
  outputsOf,
  type Port,
  refusal,
  resolve,
  samePort,
  TYPE_NAMES,
  wireText,
} from "./wiring";

interface BlockFormProps {
  diagram: Diagram;
  name: string;
  entry: Entry;
}

/** Wires without a pointer: it offers the outputs that this input accepts. */
function InputField({ diagram, name, entry, port }: BlockFormProps & { port: Port }) {
  const { catalogue, model } = diagram;
  const to = { block: name, port: port.name };
  const written = own(entry.inputs, port.name);
  const source = written && resolve(catalogue, model, written)?.from;
  const value = source ? wireText(catalogue, model, source) : written;
  const offered = Object.keys(model.blocks)
    .flatMap((block) => outputsOf(catalogue, model, block).map((output) => ({ block, port: output.name })))
    .filter((from) => !refusal(catalogue, model, from, to))
    .map((from) => wireText(catalogue, model, from));
  const fault = diagram.editing.faults.find(
    (each) => each.block === name && samePort(each.port ?? "", port.name),
  );
  const definition = definitionOf(catalogue, entry);
  const renamable =
    written &&
    definition?.named_inputs &&
    (/\d$/.test(port.name) || !definition.inputs.some((each) => each.name === port.name));
  return (
    <Group gap={6} align="flex-start" wrap="nowrap">
      {renamable && (
        <NameInput
          w={96}
          aria-label={`Name of input ${port.name}`}
          value={port.name}
          taken={entry.inputs ?? {}}
          onRename={(next) => diagram.edit(renameInput(model, to, next))}
        />
      )}
      <Select
        size="xs"
        flex={1}
        searchable
        clearable
        limit={100}
        label={renamable ? undefined : port.name}
        aria-label={`Wire to ${port.name}`}
        withAsterisk={port.required}
        placeholder={`Takes ${TYPE_NAMES[port.type]}`}
        nothingFoundMessage="No output fits"
        description={!renamable && port.description && <Prose text={port.description} />}
        inputWrapperOrder={DESCRIPTION_BELOW}
        error={fault && describeFault(fault)}
        data={[...new Set(value ? [value, ...offered] : offered)]}
        value={value ?? null}
        onChange={(wire) => diagram.edit(setWire(model, to, wire ?? undefined))}
      />
    </Group>
  );
}

function Settings({ diagram, name, entry }: BlockFormProps) {
  const all = definitionOf(diagram.catalogue, entry)?.parameters ?? [];
  const [everything, setEverything] = useState(false);
  const shown = all.filter(
    (setting) => everything || !/^devices?$/.test(setting.name) || Object.hasOwn(entry, setting.name),
  );
  const unknown = Object.keys(settingsOf(entry)).filter(
    (key) => !all.some((setting) => setting.name === key),
  );
  return (
    <>
      {shown.map((setting) => (
        <SettingField key={setting.name} diagram={diagram} block={name} setting={setting} />
      ))}
      {unknown.map((key) => (
        <Button
          key={key}
          size="xs"
          variant="light"
          color="red"
          onClick={() => diagram.edit(setSetting(diagram.model, name, key, undefined))}
        >
          Remove the unknown setting {key}
        </Button>
      ))}
      {shown.length < all.length && (
        <Anchor component="button" size="xs" ta="left" onClick={() => setEverything(true)}>
          Use another device than the instance’s own
        </Anchor>
      )}
    </>
  );
}

export function SelectionActions({ diagram }: { diagram: Diagram }) {
  return (
    <Group gap={0} ml="auto" wrap="nowrap">
      {diagram.editable && (
        <>
          <IconButton icon={Copy} label="Duplicate" onClick={diagram.duplicate} />
          <IconButton icon={Trash2} label="Remove" onClick={diagram.remove} />
        </>
      )}
      <IconButton icon={X} label="Back to the model’s settings" onClick={() => diagram.select([])} />
    </Group>
  );
}

export function BlockForm({ live, ...props }: BlockFormProps & { live: Live }) {
  const { diagram, name, entry } = props;
  const { catalogue, model, editable } = diagram;
  const definition = definitionOf(catalogue, entry);
  const [inputs, outputs] = [inputsOf(catalogue, entry), outputsOf(catalogue, model, name)];
  const problems = [
    ...diagram.editing.faults
      .filter((fault) => fault.block === name && !fault.port && !fault.parameter)
      .map(describeFault),
    ...live.failuresOf(name),
  ];
  function rename(next: string) {
    const text = renameInText(diagram.editing.work.text, "blocks", name, next);
    diagram.editing.change({ document: renameBlock(model, name, next), text });
    diagram.select([next]);
  }
  return (
    <>
      <Section>
        <Group gap="xs" wrap="nowrap">
          <CategoryIcon category={definition?.category} />
          <Title order={2}>{definition?.title ?? entry.type}</Title>
          <SelectionActions diagram={diagram} />
        </Group>
        <Text size="xs" c="dimmed" style={{ whiteSpace: "pre-line" }}>
          <Prose text={definition?.description ?? ""} />
        </Text>
        {problems.map((message) => (
          <Problem key={message} error={{ message }} />
        ))}
      </Section>
      <Section disabled={!editable}>
        <NameInput label="Block name" value={name} taken={model.blocks} onRename={rename} />
        <Settings {...props} />
      </Section>
      {inputs.length > 0 && (
        <Section title="Inputs" disabled={!editable}>
          {inputs.map((port) => (
            <InputField key={port.name} {...props} port={port} />
          ))}
        </Section>
      )}
      {outputs.length > 0 && (
        <Section title="Outputs">
          {outputs.map((port) => (
            <Stack key={port.name} gap={0}>
              <Text size="xs">
                <b>{port.name}</b>, {TYPE_NAMES[port.type]}
              </Text>
              <Text size="xs" c="dimmed">
                <Prose text={port.description} />
              </Text>
            </Stack>
          ))}
        </Section>
      )}
    </>
  );
}
