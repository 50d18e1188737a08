import { Select, type SelectProps } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "@/api/client";
import { quoteField, type Selection } from "./selection";

const MOST_CHOICES = 1000;

export function useGroupNames() {
  const { data } = api.useQuery(
    "get",
    "/groups",
    { params: { query: { limit: MOST_CHOICES } } },
    { refetchInterval: false },
  );
  return data?.items.map((group) => group.name) ?? [];
}

export function useListNames() {
  const { data } = api.useQuery(
    "get",
    "/lists",
    { params: { query: { limit: MOST_CHOICES } } },
    { refetchInterval: false },
  );
  return data?.items.filter((list) => !list.owner).map((list) => list.name) ?? [];
}

/** The first few devices whose names begin with `start`, among those of a query. */
export function useDeviceNames(start: string, within = "*") {
  const [typed] = useDebouncedValue(start, 100);
  const query = typed ? `(${within}) AND thingName:${quoteField(typed)}*` : within;
  const { data } = api.useQuery(
    "get",
    "/devices",
    { params: { query: { query, limit: 20 } } },
    { refetchInterval: false, placeholderData: keepPreviousData },
  );
  return data?.items.map((device) => device.name) ?? [];
}

export function DeviceSelect({ within, value, ...rest }: SelectProps & { within?: Selection["query"] }) {
  const [search, setSearch] = useState("");
  const names = useDeviceNames(search === value ? "" : search, within ?? undefined);
  return (
    <Select
      searchable
      placeholder="Find a device"
      nothingFoundMessage="No device has such a name"
      {...rest}
      value={value}
      data={[...new Set(value ? [value, ...names] : names)]}
      onSearchChange={setSearch}
    />
  );
}
