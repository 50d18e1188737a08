import { Group, Select, Stack, Text } from "@mantine/core";
import { X } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { IconButton } from "@/components/IconButton";
import type { Watch } from "./plan";

const DIRECTIONS = [
  { value: "either", label: "must not change" },
  { value: "higher", label: "must not rise" },
  { value: "lower", label: "must not fall" },
];

interface Props {
  label: string;
  description?: string;
  watch: Watch[];
  onChange: (watch: Watch[]) => void;
}

/** Metrics for the gates to watch. Only known ones are offered, since a misspelt one would hold a wave for ever. */
export function WatchFields({ label, description, watch, onChange }: Props) {
  const [search, setSearch] = useState("");
  const found = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { search, limit: 50 } } },
    { refetchInterval: false },
  );
  const names = found.data?.metrics.map((metric) => metric.name) ?? [];
  return (
    <Stack gap={6}>
      <Select
        key={watch.length}
        label={label}
        description={description}
        placeholder="Add a metric"
        searchable
        nothingFoundMessage={found.data && "No device has sent such a metric"}
        data={names.filter((name) => !watch.some(({ metric }) => metric === name))}
        value={null}
        onSearchChange={setSearch}
        onChange={(metric) => metric && onChange([...watch, { metric, worse: "either" }])}
      />
      {watch.map(({ metric, worse }, place) => (
        <Group key={place} gap="xs" wrap="nowrap">
          <Text size="sm" fw={500} style={{ overflowWrap: "anywhere" }}>
            {metric}
          </Text>
          <Select
            size="xs"
            w={150}
            flex="none"
            aria-label={`How ${metric} gets worse`}
            data={DIRECTIONS}
            value={worse}
            onChange={(way) => onChange(watch.with(place, { metric, worse: way as typeof worse }))}
          />
          <IconButton
            icon={X}
            label={`Stop watching ${metric}`}
            onClick={() => onChange(watch.toSpliced(place, 1))}
          />
        </Group>
      ))}
    </Stack>
  );
}
