import { Input, SegmentedControl, Stack } from "@mantine/core";
import { DeviceSelect } from "@/selection/pickers";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { devicesOf, selectionOf } from "./devices";
import { isMapping, type Model } from "./document";

interface DevicesFieldProps {
  value: unknown;
  onChange: (devices: Model["devices"]) => void;
  /** What it means to give no selection. */
  otherwise: string;
  label?: string;
}

const STARTS = { none: null, one: { device: null }, some: {} };

function kindOf(value: unknown): keyof typeof STARTS {
  if (value == null) return "none";
  const alone = isMapping(value) && Object.keys(value).join() === "device" && !Array.isArray(value.device);
  return alone ? "one" : "some";
}

export function DevicesField({ value, onChange, otherwise, label = "Devices" }: DevicesFieldProps) {
  const kind = kindOf(value);
  const selection = selectionOf(value);
  return (
    <Stack gap={6}>
      <Input.Label labelElement="div">{label}</Input.Label>
      <SegmentedControl
        size="xs"
        aria-label={label}
        value={kind}
        onChange={(chosen) => onChange(STARTS[chosen as typeof kind])}
        data={[
          { value: "none", label: otherwise },
          { value: "one", label: "One device" },
          { value: "some", label: "Selection" },
        ]}
      />
      {kind === "one" && (
        <DeviceSelect
          aria-label="The device"
          value={selection.include?.names?.[0] ?? null}
          onChange={(device) => onChange({ device })}
        />
      )}
      {kind === "some" && (
        <SelectionPicker value={selection} onChange={(next) => onChange(devicesOf(next))} />
      )}
    </Stack>
  );
}
