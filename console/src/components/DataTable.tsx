import { Group, Table, VisuallyHidden } from "@mantine/core";
import type { ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** Shown in place of the title, which is then only read out. */
  header?: ReactNode;
  width?: number | string;
  right?: boolean;
  /** Left out on a phone. */
  wide?: boolean;
}

export const actionsColumn = <Row,>(buttons: (row: Row) => ReactNode): Column<Row> => ({
  title: "Actions",
  header: null,
  width: 1,
  cell: (row) => (
    <Group gap={2} justify="flex-end" wrap="nowrap">
      {buttons(row)}
    </Group>
  ),
});

interface DataTableProps<Row> {
  label: string;
  rows: readonly Row[];
  rowKey: (row: Row) => string | number;
  columns: Column<Row>[];
}

export function DataTable<Row>({ label, rows, rowKey, columns }: DataTableProps<Row>) {
  const look = (column: Column<Row>) =>
    ({
      ta: column.right ? "right" : undefined,
      className: column.right ? "numeric" : undefined,
      visibleFrom: column.wide ? "sm" : undefined,
    }) as const;
  return (
    <Table.ScrollContainer
      minWidth={0}
      type="native"
      tabIndex={0}
      role="group"
      aria-label={label}
      pos="relative"
    >
      <Table>
        <Table.Thead>
          <Table.Tr>
            {columns.map((column) => (
              <Table.Th key={column.title} w={column.width} {...look(column)}>
                {column.header === undefined ? (
                  column.title
                ) : (
                  <>
                    <VisuallyHidden>{column.title}</VisuallyHidden>
                    {column.header}
                  </>
                )}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row) => (
            <Table.Tr key={rowKey(row)}>
              {columns.map((column) => (
                <Table.Td key={column.title} {...look(column)}>
                  {column.cell(row)}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}
