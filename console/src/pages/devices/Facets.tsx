import { Anchor, NavLink, Paper, Text } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { api } from "@/api/client";
import { formatCompact } from "@/format/numbers";
import { fieldIs, fieldLabel } from "@/selection/fields";
import type { Selection } from "@/selection/selection";
import classes from "./Devices.module.css";

const CONNECTED = "connectivity.connected";

export function Facets({
  selection,
  attributes,
  onNarrow,
  onMore,
}: {
  selection: Selection;
  onMore: (field: string) => void;
  attributes: string[];
  onNarrow: (term: string) => void;
}) {
  const fields = [CONNECTED, "type", "group", ...attributes];
  const { data, error } = api.useQuery(
    "post",
    "/selections/facets",
    { params: { query: { field: fields, limit: 5 } }, body: selection },
    { placeholderData: keepPreviousData },
  );
  return (
    <Paper
      withBorder
      component="aside"
      aria-label="Narrow the search"
      px={6}
      pb={6}
      className={`${classes.facets} ${error && data ? "stale" : ""}`}
    >
      {!data && (
        <Text size="sm" c="dimmed" px={10} pt="sm" pb={6}>
          {error ? "The counts could not be loaded." : "Counting…"}
        </Text>
      )}
      {fields.map((field, place) => {
        const facet = data?.[place];
        return (
          !!facet?.buckets.length && (
            <div key={field}>
              <Text size="xs" fw={550} c="dimmed" px={10} pt="sm" pb={2}>
                {field === CONNECTED ? "Connection" : fieldLabel(field)}
              </Text>
              {facet.buckets.map(({ value, count }) => (
                <NavLink
                  key={value}
                  component="button"
                  noWrap
                  px={10}
                  py={2}
                  bdrs="sm"
                  onClick={() => onNarrow(fieldIs(field, value))}
                  label={field === CONNECTED ? (value === "true" ? "Online" : "Offline") : value}
                  rightSection={
                    <Text span size="xs" c="dimmed">
                      {formatCompact(count)}
                    </Text>
                  }
                />
              ))}
              {facet.distinct > facet.buckets.length && (
                <Anchor component="button" size="xs" px={10} py={4} onClick={() => onMore(field)}>
                  and {formatCompact(facet.distinct - facet.buckets.length)} more
                </Anchor>
              )}
            </div>
          )
        );
      })}
    </Paper>
  );
}
