import { Button, Group, SegmentedControl, Select } from "@mantine/core";
import { X } from "lucide-react";
import { api } from "@/api/client";
import { useParameters } from "@/components/address";
import { QueryInput } from "@/selection/QueryInput";
import { VIEWS } from "./filter";

const SEVERITIES = [
  { value: "critical", label: "Critical" },
  { value: "major", label: "Major or worse" },
  { value: "minor", label: "Minor or worse" },
];

export function Filters() {
  const [parameters, setParameters] = useParameters();
  const { status = "open", severity, name, query } = parameters;
  const counts = api.useQuery(
    "get",
    "/alarms/counts",
    { params: { query: { status: VIEWS[status]?.statuses } } },
    { refetchInterval: 30_000 },
  );
  const names = new Set([...(name ? [name] : []), ...(counts.data ?? []).map((count) => count.name)]);
  const change = (name: string) => (value: string | null) => setParameters({ [name]: value, page: null });
  return (
    <Group gap="xs">
      <SegmentedControl
        aria-label="Status"
        value={status}
        onChange={change("status")}
        data={Object.entries(VIEWS).map(([value, { label }]) => ({ value, label }))}
      />
      <Select
        flex="1 1 140px"
        maw={190}
        aria-label="Severity"
        placeholder="Any severity"
        clearable
        data={SEVERITIES}
        value={severity ?? null}
        onChange={change("severity")}
      />
      <Select
        flex="1 1 140px"
        maw={220}
        aria-label="Alarm name"
        placeholder="Any alarm"
        clearable
        searchable
        limit={50}
        data={[...names]}
        value={name ?? null}
        onChange={change("name")}
      />
      <QueryInput
        flex="3 1 240px"
        aria-label="Devices"
        placeholder="Devices, such as attributes.site:Porto"
        value={query ?? ""}
        onChange={change("query")}
      />
      {["device", "model"]
        .filter((kind) => parameters[kind])
        .map((kind) => (
          <Button key={kind} variant="light" rightSection={<X />} onClick={() => change(kind)(null)}>
            Only {kind} {parameters[kind]}
          </Button>
        ))}
    </Group>
  );
}
