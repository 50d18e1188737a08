import { Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useState } from "react";
import { API_ROOT, api } from "@/api/client";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { formatTime } from "@/format/time";
import { asPairs } from "@/format/words";

const PAGE_SIZE = 50;

export function Audit() {
  const [typed, setTyped] = useState("");
  const [search] = useDebouncedValue(typed, 200);
  const { cursor, pager, rewind } = usePages();
  const entries = api.useQuery(
    "get",
    "/audit",
    { params: { query: { search, before: cursor, limit: PAGE_SIZE } } },
    { placeholderData: keepPreviousData },
  );
  return (
    <Stack gap="sm">
      <TextInput
        aria-label="Search the audit log"
        placeholder="A person, a device or an action"
        leftSection={<Search />}
        value={typed}
        onChange={(event) => {
          setTyped(event.target.value);
          rewind();
        }}
      />
      <Card flush>
        <Loaded query={entries}>
          {(rows) => (
            <>
              {rows.length ? (
                <DataTable
                  label="Audit log"
                  rows={rows}
                  rowKey={(row) => row.id}
                  columns={[
                    { title: "Time", width: 180, wide: true, cell: (row) => formatTime(row.time) },
                    {
                      title: "Who",
                      cell: (row) => (
                        <>
                          {row.actor}
                          <Text size="xs" c="dimmed" hiddenFrom="sm">
                            <Ago time={row.time} />
                          </Text>
                        </>
                      ),
                    },
                    {
                      title: "What",
                      cell: (row) => (
                        <div style={{ overflowWrap: "anywhere" }}>
                          {row.action.replace(`${API_ROOT}/`, "")}
                          <Text size="xs" c="dimmed" lineClamp={2} title={asPairs(row.details)}>
                            {asPairs(row.details)}
                          </Text>
                        </div>
                      ),
                    },
                    { title: "From", wide: true, cell: (row) => row.address },
                  ]}
                />
              ) : (
                <Empty title="No entries">
                  Every sign-in and every change is listed here. Try a shorter search.
                </Empty>
              )}
              {pager(rows[PAGE_SIZE - 1]?.id ?? null)}
            </>
          )}
        </Loaded>
      </Card>
    </Stack>
  );
}
