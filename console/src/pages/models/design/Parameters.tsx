import { Button, Checkbox, Group, Paper, Select, Stack, Text, TextInput } from "@mantine/core";
import { Pencil, Plus } from "lucide-react";
import { useState } from "react";
import { IconButton } from "@/components/IconButton";
import { asText, humanize } from "@/format/words";
import { freeName, own, type Parameter, renameKey, withKey } from "../document";
import { renameInText } from "../yaml";
import { replaceUses } from "./edits";
import { NameInput, ValueInput } from "./inputs";
import { describeFault } from "./looks";
import { Section } from "./Section";
import { DESCRIPTION_BELOW, PARAMETER_TYPES } from "./SettingField";
import type { Diagram } from "./useDiagram";

interface ParameterProps {
  diagram: Diagram;
  name: string;
  parameter: Parameter;
}

const SOURCES = [
  { value: "model", label: "The same for every device" },
  { value: "attribute", label: "Each device’s attribute" },
  { value: "shadow", label: "Each device’s shadow" },
];

const sourceOf = ({ attribute, shadow }: Parameter) =>
  attribute != null ? "attribute" : shadow != null ? "shadow" : "model";

function Definition({
  diagram: { editing },
  name,
  parameter,
  onRename,
}: ParameterProps & { onRename: (name: string) => void }) {
  const { document: model, arguments: values } = editing.work;
  const source = sourceOf(parameter);
  const set = (part: Parameter) =>
    editing.change(
      { document: { ...model, parameters: { ...model.parameters, [name]: { ...parameter, ...part } } } },
      `$${name}.${Object.keys(part)}`,
    );

  function rename(next: string) {
    const document = {
      ...replaceUses(model, name, `$${next}`),
      parameters: renameKey(model.parameters, name, next),
    };
    const text = renameInText(editing.work.text, "parameters", name, next);
    editing.change({ document, text, arguments: renameKey(values, name, next) });
    onRename(next);
  }

  function remove() {
    const fixed = replaceUses(model, name, own(values, name) ?? parameter.default ?? null);
    const document = { ...fixed, parameters: withKey(model.parameters, name, undefined) };
    editing.change({ document, arguments: withKey(values, name, undefined) });
  }

  return (
    <Paper withBorder p="xs" radius="sm">
      <Stack gap="xs">
        <Group gap="xs" grow align="flex-start">
          <NameInput label="Name" value={name} taken={model.parameters} onRename={rename} />
          <Select
            size="xs"
            label="Type"
            data={PARAMETER_TYPES.map((value) => ({ value, label: humanize(value) }))}
            value={parameter.type ?? "number"}
            onChange={(type) => set({ type: type as Parameter["type"] })}
          />
        </Group>
        <ValueInput
          label="Default"
          kind={parameter.type ?? "number"}
          value={parameter.default}
          onChange={(value) => set({ default: value ?? null })}
        />
        <TextInput
          size="xs"
          label="Description"
          value={parameter.description ?? ""}
          onChange={(event) => set({ description: event.target.value })}
        />
        <Select
          size="xs"
          label="Taken from"
          data={SOURCES}
          value={source}
          onChange={(chosen) =>
            set({
              attribute: chosen === "attribute" ? name : null,
              shadow: chosen === "shadow" ? `desired.${name}` : null,
            })
          }
        />
        {source !== "model" && (
          <TextInput
            size="xs"
            label={source === "shadow" ? "Path in the shadow" : "Attribute"}
            value={parameter[source] ?? ""}
            onChange={(event) => set({ [source]: event.target.value })}
          />
        )}
        <Group justify="space-between">
          <Checkbox
            size="xs"
            label="Optional"
            checked={!!parameter.optional}
            onChange={(event) => set({ optional: event.target.checked })}
          />
          <Button size="compact-xs" variant="subtle" color="red" onClick={remove}>
            Remove parameter
          </Button>
        </Group>
      </Stack>
    </Paper>
  );
}

function Value({ diagram: { editing }, name, parameter }: ParameterProps) {
  const values = editing.work.arguments;
  const source = sourceOf(parameter);
  const fault = editing.faults.find((each) => !each.block && each.parameter === name);
  const perDevice = source === "model" ? "" : `A device’s ${source} ${parameter[source]} comes first.`;
  return (
    <ValueInput
      flex={1}
      label={`$${name}`}
      kind={parameter.type ?? "number"}
      placeholder={parameter.default == null ? "No default" : `${asText(parameter.default)} by default`}
      description={`${parameter.description ?? ""} ${perDevice}`.trim()}
      inputWrapperOrder={DESCRIPTION_BELOW}
      error={fault && describeFault(fault)}
      value={own(values, name)}
      onChange={(value) => editing.change({ arguments: withKey(values, name, value) }, `$${name}`)}
    />
  );
}

/** The blanks of a template, and this model's values for them. */
export function Parameters({ diagram }: { diagram: Diagram }) {
  const { editing, editable } = diagram;
  const model = editing.work.document;
  const [open, setOpen] = useState<string>();
  const parameters = Object.entries(model.parameters);
  function add() {
    const name = freeName("parameter", model.parameters);
    diagram.edit({ ...model, parameters: { ...model.parameters, [name]: { type: "number" } } });
    setOpen(name);
  }
  return (
    <Section
      title="Parameters"
      disabled={!diagram.operator}
      actions={editable && <IconButton icon={Plus} label="Add a parameter" onClick={add} />}
    >
      {parameters.map(([name, parameter], place) => (
        <Stack key={place} gap="xs">
          <Group gap={4} align="flex-start" wrap="nowrap">
            <Value diagram={diagram} name={name} parameter={parameter} />
            {editable && (
              <IconButton
                mt={22}
                icon={Pencil}
                label={`Define ${name}`}
                aria-expanded={open === name}
                onClick={() => setOpen(open === name ? undefined : name)}
              />
            )}
          </Group>
          {open === name && (
            <Definition diagram={diagram} name={name} parameter={parameter} onRename={setOpen} />
          )}
        </Stack>
      ))}
      {!parameters.length && (
        <Text size="xs" c="dimmed">
          A parameter lets a setting differ between devices, or between models made from this one.
        </Text>
      )}
    </Section>
  );
}
