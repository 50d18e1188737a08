import { Button, Code, Text } from "@mantine/core";
import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { api, body, http, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { Ago } from "./Ago";
import { DataTable } from "./DataTable";
import { FormDialog } from "./FormDialog";
import { Card } from "./layout";
import { DeviceLink } from "./links";
import { usePages } from "./Pager";
import { Empty, Loaded } from "./states";

const MOST_CHARACTERS = 300;

/** Messages that could not be read, of one device or of all. */
export function RefusedMessages({ device }: { device?: string }) {
  const { cursor, pager } = usePages();
  const refused = api.useQuery("get", "/refused", {
    params: { query: { device, after: cursor, limit: 50 } },
  });
  const [doomed, setDoomed] = useState<number[] | null>(null);
  const replay = useAction(() => body(http.POST("/refused/replay", { body: { device } })), {
    done: ({ accepted, refused }) =>
      `${counted(accepted, "message")} accepted, ${formatNumber(refused)} still refused.`,
  });
  const ids = refused.data?.items.map((message) => message.id) ?? [];
  return (
    <Card
      flush
      title="Refused messages"
      actions={
        useMay("operator") &&
        ids.length > 0 && (
          <>
            <Button size="xs" variant="default" loading={replay.isPending} onClick={() => replay.mutate()}>
              Try all again
            </Button>
            <Button size="xs" variant="default" onClick={() => setDoomed(ids)}>
              Discard these
            </Button>
          </>
        )
      }
    >
      <Loaded query={refused}>
        {({ items, next }) => (
          <>
            {items.length ? (
              <DataTable
                label="Refused messages"
                rows={items}
                rowKey={(row) => row.id}
                columns={[
                  {
                    title: "Why",
                    cell: (row) => (
                      <>
                        {sentence(row.cause)}
                        <Text size="xs" c="dimmed">
                          {row.topic}
                        </Text>
                      </>
                    ),
                  },
                  {
                    title: "Payload",
                    cell: (row) => (
                      <Code style={{ overflowWrap: "anywhere" }}>
                        {row.payload.slice(0, MOST_CHARACTERS)}
                      </Code>
                    ),
                  },
                  { title: "Sender", wide: true, cell: (row) => <DeviceLink name={row.device} /> },
                  { title: "Arrived", right: true, cell: (row) => <Ago time={row.arrival} /> },
                ]}
              />
            ) : (
              <Empty icon={CircleCheck} color="green" title="Nothing was refused">
                A message that cannot be read is kept here, with the reason, so that you can add a mapping and
                try it again.
              </Empty>
            )}
            {pager(next)}
          </>
        )}
      </Loaded>
      {doomed && (
        <FormDialog
          title="Discard these messages?"
          submit={`Discard ${counted(doomed.length, "message")}`}
          danger
          onSubmit={() => http.POST("/refused/discard", { body: { ids: doomed } })}
          onClose={() => setDoomed(null)}
        >
          Their readings are then lost for good.
        </FormDialog>
      )}
    </Card>
  );
}
