import { ActionIcon, Checkbox, Group, Menu, Select, TextInput } from "@mantine/core";
import { Braces } from "lucide-react";
import type { Schemas } from "@/api/client";
import { MetricInput } from "@/charts/metrics";
import { asText, humanize } from "@/format/words";
import { DeviceSelect } from "@/selection/pickers";
import { DevicesField } from "../DevicesField";
import { freeName, own, type Parameter } from "../document";
import { setSetting } from "./edits";
import { ValueInput } from "./inputs";
import { describeFault, Prose } from "./looks";
import type { Diagram } from "./useDiagram";

type Setting = Schemas["ParameterDescription"];

export const PARAMETER_TYPES = ["number", "integer", "boolean", "text", "duration"] as const;
export const DESCRIPTION_BELOW: ("label" | "input" | "error" | "description")[] = [
  "label",
  "input",
  "error",
  "description",
];

interface SettingFieldProps {
  diagram: Diagram;
  block: string;
  setting: Setting;
}

function valueAndParameter({ diagram: { model }, block, setting }: SettingFieldProps) {
  const value = own(own(model.blocks, block), setting.name);
  const parameter =
    typeof value === "string" && value.startsWith("$") ? own(model.parameters, value.slice(1)) : undefined;
  return { value, parameter };
}

function Field(props: SettingFieldProps) {
  const { diagram, block, setting } = props;
  const { name, kind } = setting;
  const { value, parameter } = valueAndParameter(props);
  const set = (next: unknown) =>
    diagram.edit(setSetting(diagram.model, block, name, next ?? undefined), `${block}.${name}`);
  const fault = diagram.editing.faults.find((each) => each.block === block && each.parameter === name);
  const shared = {
    size: "xs",
    label: humanize(name),
    description: <Prose text={setting.description} />,
    error: fault && describeFault(fault),
  };
  const field = {
    ...shared,
    withAsterisk: setting.required,
    inputWrapperOrder: DESCRIPTION_BELOW,
    flex: 1,
    miw: 0,
  };
  const text = value == null ? null : asText(value);

  if (parameter) return <TextInput {...field} readOnly variant="filled" value={text ?? ""} />;
  if (kind === "selection")
    return <DevicesField label="Devices to read" otherwise="The model’s" value={value} onChange={set} />;
  if (kind === "boolean") {
    return (
      <Checkbox
        {...shared}
        flex={1}
        checked={!!(value ?? setting.default)}
        onChange={({ target }) => set(target.checked === setting.default ? undefined : target.checked)}
      />
    );
  }
  if (kind === "choice") {
    const data = setting.choices.map((choice) => ({ value: choice, label: humanize(choice) }));
    return (
      <Select
        {...field}
        data={data}
        clearable={setting.default === null}
        value={text ?? (setting.default as string | null)}
        onChange={(choice) => set(choice === setting.default ? undefined : choice)}
      />
    );
  }
  if (name === "device")
    return <DeviceSelect {...field} clearable placeholder="The instance’s own" value={text} onChange={set} />;
  if (name === "metric")
    return <MetricInput {...field} value={text ?? ""} onChange={(metric) => set(metric || undefined)} />;
  const example = kind === "duration" ? "Such as 30s, 5m or 1h" : undefined;
  return (
    <ValueInput
      {...field}
      kind={kind}
      placeholder={setting.default == null ? example : asText(setting.default)}
      value={value}
      onChange={set}
    />
  );
}

/** Swaps a fixed value for one of the model's parameters, and back. */
function ParameterMenu(props: SettingFieldProps & { type: Parameter["type"] }) {
  const { diagram, block, setting, type } = props;
  const { model } = diagram;
  const { value, parameter } = valueAndParameter(props);
  const use = (next: unknown, within = model) => diagram.edit(setSetting(within, block, setting.name, next));
  const given =
    parameter && (own(diagram.editing.work.arguments, String(value).slice(1)) ?? parameter.default);

  function create() {
    const name = freeName(setting.name === "value" ? block : setting.name, model.parameters);
    use(`$${name}`, {
      ...model,
      parameters: { ...model.parameters, [name]: { type, default: value ?? setting.default } },
    });
  }

  return (
    <Menu>
      <Menu.Target>
        <ActionIcon
          mt={setting.kind === "boolean" && !parameter ? -4 : 22}
          color={parameter ? "blue" : "gray"}
          aria-label={`Use a parameter for ${setting.name}`}
          title="Use a parameter"
        >
          <Braces />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown>
        {parameter ? (
          <Menu.Item onClick={() => use(given ?? undefined)}>Use a fixed value</Menu.Item>
        ) : (
          <Menu.Item onClick={create}>Make it a new parameter</Menu.Item>
        )}
        {Object.keys(model.parameters).map((name) => (
          <Menu.Item key={name} onClick={() => use(`$${name}`)}>
            Use ${name}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}

/** One parameter of a block, as the field that its kind calls for. */
export function SettingField(props: SettingFieldProps) {
  const { kind } = props.setting;
  const type = kind === "choice" ? "text" : PARAMETER_TYPES.find((each) => each === kind);
  if (!type && !valueAndParameter(props).parameter) return <Field {...props} />;
  return (
    <Group gap={4} align="flex-start" wrap="nowrap">
      <Field {...props} />
      <ParameterMenu {...props} type={type} />
    </Group>
  );
}
