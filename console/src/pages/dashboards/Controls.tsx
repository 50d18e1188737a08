import { Select, Text } from "@mantine/core";
import { api } from "@/api/client";
import { RangePicker } from "@/charts/RangePicker";
import { useRange } from "@/charts/range";
import { useParameters } from "@/components/address";
import { allOf, fieldIs, fieldLabel } from "@/selection/fields";
import { DeviceSelect } from "@/selection/pickers";
import type { Design } from "./design";
import type { View } from "./panelQuery";

const MOST_VALUES = 500;
const parameterOf = (field: string) => `only.${field}`;

/** The devices and the range that the address asks this dashboard for. */
export function useView(design: Design): View {
  const [parameters] = useParameters();
  const { range, zoom } = useRange(design.range, design.timezone);
  const chosen = design.variables.map((field) => {
    const value = parameters[parameterOf(field)];
    return value && fieldIs(field, value);
  });
  return { query: allOf(design.query, ...chosen), range, zoom };
}

function Variable({ field, design }: { field: string; design: Design }) {
  const [parameters, setParameters] = useParameters();
  const { query } = useView({ ...design, variables: design.variables.filter((other) => other !== field) });
  const facets = api.useQuery(
    "post",
    "/selections/facets",
    { params: { query: { field: [field], limit: MOST_VALUES } }, body: { query } },
    { enabled: field !== "device", refetchInterval: false },
  );
  const [label, value] = [fieldLabel(field), parameters[parameterOf(field)] ?? null];
  const room = 22 + 7 * Math.min(label.length, 14);
  const shared = {
    "aria-label": label,
    placeholder: "All",
    clearable: true,
    w: room + 104,
    value,
    leftSection: (
      <Text size="sm" c="dimmed" truncate pl={4}>
        {label}:
      </Text>
    ),
    leftSectionWidth: room,
    leftSectionPointerEvents: "none" as const,
    onChange: (chosen: string | null) => setParameters({ [parameterOf(field)]: chosen }, { push: true }),
  };
  if (field === "device") return <DeviceSelect {...shared} within={query} />;
  const values = new Set([
    ...(value ? [value] : []),
    ...(facets.data?.[0]?.buckets ?? []).map((bucket) => bucket.value),
  ]);
  return <Select {...shared} searchable nothingFoundMessage="No such value" data={[...values].sort()} />;
}

export function Controls({ design }: { design: Design }) {
  const { range, setRange } = useRange(design.range, design.timezone);
  return (
    <>
      {design.variables.map((field) => (
        <Variable key={field} field={field} design={design} />
      ))}
      <RangePicker range={range} onChange={setRange} />
    </>
  );
}
