import { Autocomplete, type AutocompleteProps } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { useCallback } from "react";
import { api } from "@/api/client";

/** Gives a metric's label, which is its name unless one was set, and its unit. */
export function useMetricInfo() {
  const { data } = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { limit: 1000 } } },
    { refetchInterval: false, staleTime: 30_000 },
  );
  return useCallback(
    (name: string) => {
      const metric = data?.metrics.find((each) => each.name === name);
      return { label: metric?.label ?? name, unit: metric?.unit ?? null };
    },
    [data],
  );
}

/** A metric's name, with those that exist as suggestions. */
export function MetricInput({ value = "", ...rest }: AutocompleteProps) {
  const [search] = useDebouncedValue(value, 100);
  const { data } = api.useQuery(
    "get",
    "/metrics",
    { params: { query: { search, limit: 50 } } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  return (
    <Autocomplete
      placeholder="Find a metric"
      spellCheck={false}
      {...rest}
      value={value}
      data={data?.metrics.map((metric) => metric.name) ?? []}
    />
  );
}
