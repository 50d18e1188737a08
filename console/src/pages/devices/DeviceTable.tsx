import { Box, Checkbox, Table, VisuallyHidden } from "@mantine/core";
import { useElementSize, useThrottledValue } from "@mantine/hooks";
import { useQueries } from "@tanstack/react-query";
import { type CSSProperties, memo, useState } from "react";
import { api, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { DeviceLink } from "@/components/links";
import { StatusBadge } from "@/components/status";
import { asText } from "@/format/words";
import { fieldLabel } from "@/selection/fields";
import type { Selection } from "@/selection/selection";
import classes from "./Devices.module.css";

const ROW = 36;
const PAGE = 100;
/** Browsers cannot lay out much more. Past it, a pixel of scrolling moves the rows by more than a pixel. */
const MOST_PIXELS = 8_000_000;

interface DeviceTableProps {
  selection: Selection;
  total: number;
  attributes: string[];
  chosen: string[];
  onChoose: (change: (names: string[]) => string[]) => void;
}

const attributeOf = (attributes: Record<string, unknown>, field: string) => {
  const path = field.replace("attributes.", "");
  return (
    attributes[path] ??
    path
      .split(".")
      .reduce<unknown>((value, key) => (value as typeof attributes | undefined)?.[key], attributes)
  );
};

type RowProps = Pick<DeviceTableProps, "attributes" | "onChoose"> & {
  place: number;
  device?: Schemas["DeviceRow"];
  isChosen: boolean;
};

/** Remembered, so that scrolling renders only the rows that come into view. */
const Row = memo(({ place, device, attributes, isChosen, onChoose }: RowProps) => {
  if (!device)
    return (
      <Table.Tr aria-busy>
        <Table.Td />
        <Table.Td>
          <Box h={8} maw={140} bdrs="xl" bg="var(--line)" />
        </Table.Td>
      </Table.Tr>
    );
  return (
    <Table.Tr aria-rowindex={place + 2}>
      <Table.Td pl="md" pr={0} style={{ textOverflow: "clip" }}>
        <Checkbox
          size="xs"
          aria-label={`Select ${device.name}`}
          checked={isChosen}
          onChange={() =>
            onChoose((names) =>
              isChosen ? names.filter((name) => name !== device.name) : [...names, device.name],
            )
          }
        />
      </Table.Td>
      <Table.Td>
        <DeviceLink name={device.name} />
      </Table.Td>
      <Table.Td>
        <StatusBadge status={device.connection.connected ? "online" : "offline"} />
      </Table.Td>
      <Table.Td visibleFrom="sm">{device.type}</Table.Td>
      {attributes.map((field) => (
        <Table.Td key={field} visibleFrom="lg">
          {asText(attributeOf(device.attributes, field))}
        </Table.Td>
      ))}
      <Table.Td ta="right" c="dimmed" visibleFrom="sm">
        <Ago time={device.connection.at} />
      </Table.Td>
    </Table.Tr>
  );
});

/** Draws and fetches only the rows in view, however many match. */
export function DeviceTable({ selection, total, attributes, chosen, onChoose }: DeviceTableProps) {
  const { ref, height } = useElementSize();
  const [scrolled, setScrolled] = useState(0);
  const beyond = Math.max(0, (total + 1) * ROW - height);
  const room = Math.min(beyond, MOST_PIXELS);
  const top = room && (Math.min(scrolled, room) / room) * beyond;
  const first = Math.floor(top / ROW);
  const places = Array.from(
    { length: Math.min(total - first, Math.ceil(height / ROW)) },
    (_, row) => first + row,
  );

  const middle = useThrottledValue(Math.round(first / PAGE), 100);
  const numbers = [middle - 1, middle].filter((number) => number >= 0);
  const pages = useQueries({
    queries: numbers.map((number) =>
      api.queryOptions("post", "/selections/devices", {
        params: { query: { limit: PAGE, offset: number * PAGE } },
        body: selection,
      }),
    ),
  });

  const sizes = {
    "--row-height": `${ROW}px`,
    "--rows-height": `${Math.min((total + 1) * ROW, 1800)}px`,
  } as CSSProperties;
  return (
    <div
      ref={ref}
      className={classes.scroller}
      style={sizes}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <div className={classes.window}>
        <Table
          className={classes.table}
          aria-label="Devices"
          aria-rowcount={total + 1}
          horizontalSpacing="sm"
        >
          <Table.Thead>
            <Table.Tr>
              <Table.Th w={44}>
                <VisuallyHidden>Select</VisuallyHidden>
              </Table.Th>
              <Table.Th w="auto" miw={200}>
                Name
              </Table.Th>
              <Table.Th w={90}>Status</Table.Th>
              <Table.Th w="12%" visibleFrom="sm">
                Type
              </Table.Th>
              {attributes.map((field) => (
                <Table.Th key={field} w="11%" visibleFrom="lg">
                  {fieldLabel(field)}
                </Table.Th>
              ))}
              <Table.Th w={110} ta="right" visibleFrom="sm">
                Since
              </Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody style={{ translate: `0 ${first * ROW - top}px` }}>
            {places.map((place) => {
              const device = pages[numbers.indexOf(Math.floor(place / PAGE))]?.data?.items[place % PAGE];
              return (
                <Row
                  key={place}
                  {...{ place, device, attributes, onChoose }}
                  isChosen={!!device && chosen.includes(device.name)}
                />
              );
            })}
          </Table.Tbody>
        </Table>
      </div>
      <div style={{ height: room }} />
    </div>
  );
}
