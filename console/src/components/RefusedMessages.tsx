import { Button, Code, Menu, Text } from "@mantine/core";
import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { api, body, http, type Schemas, saveFile, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { formatNumber } from "@/format/numbers";
import { counted, sentence } from "@/format/words";
import { Ago } from "./Ago";
import { actionsColumn, type Column, DataTable } from "./DataTable";
import { FormDialog } from "./FormDialog";
import { Card } from "./layout";
import { DeviceLink } from "./links";
import { RowMenu } from "./menus";
import { usePages } from "./Pager";
import { Empty, Loaded } from "./states";

const MOST_CHARACTERS = 300;

const SENDERS_A_PAGE = 1000;
const SENDER: Column<Schemas["RefusedMessage"]> = {
  title: "Sender",
  wide: true,
  cell: (row) => <DeviceLink name={row.device} />,
};

export async function wholeMessage(message_id: number) {
  const { topic, payload_base64 } = await body(
    http.GET("/refused/{message_id}", { params: { path: { message_id } } }),
  );
  return { topic, bytes: Uint8Array.from(atob(payload_base64 ?? ""), (byte) => byte.charCodeAt(0)) };
}

async function countOf(device?: string) {
  let [count, after] = [0, undefined as string | null | undefined];
  do {
    const page = await body(
      http.GET("/refused/devices", { params: { query: { after, limit: SENDERS_A_PAGE } } }),
    );
    for (const each of page.items) if (!device || each.device === device) count += each.messages;
    after = page.next;
  } while (after);
  return count;
}

/** Messages that could not be read, of one device or of all. */
export function RefusedMessages({ device }: { device?: string }) {
  const { cursor, pager } = usePages();
  const refused = api.useQuery("get", "/refused", {
    params: { query: { device, after: cursor, limit: 50 } },
  });
  const [doomed, setDoomed] = useState<{ which: Schemas["RefusedSelection"]; count: number } | null>(null);
  const mayAct = useMay("operator");
  const askAll = useAction(() => countOf(device), {
    onSuccess: (count) => setDoomed({ which: { device }, count }),
  });
  const save = useAction(async (id: number) =>
    saveFile(`refused-${id}.bin`, new Blob([(await wholeMessage(id)).bytes])),
  );
  const replay = useAction(
    (which: Schemas["RefusedSelection"]) => body(http.POST("/refused/replay", { body: which })),
    {
      done: ({ accepted, refused }) =>
        `${counted(accepted, "message")} accepted, ${formatNumber(refused)} still refused.`,
    },
  );

  return (
    <Card
      flush
      title="Refused messages"
      actions={
        mayAct &&
        !!refused.data?.items.length && (
          <>
            <Button
              size="xs"
              variant="default"
              loading={replay.isPending}
              onClick={() => replay.mutate({ device })}
            >
              Try all again
            </Button>
            <Button size="xs" variant="default" loading={askAll.isPending} onClick={() => askAll.mutate()}>
              Discard all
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
                  ...(device ? [] : [SENDER]),
                  { title: "Arrived", wide: true, right: true, cell: (row) => <Ago time={row.arrival} /> },
                  actionsColumn(({ id }: { id: number }) => (
                    <RowMenu name={`message ${id}`}>
                      <Menu.Item onClick={() => save.mutate(id)}>Download the payload</Menu.Item>
                      {mayAct && (
                        <>
                          <Menu.Item onClick={() => replay.mutate({ ids: [id] })}>Try again</Menu.Item>
                          <Menu.Item
                            color="red"
                            onClick={() => setDoomed({ which: { ids: [id] }, count: 1 })}
                          >
                            Discard
                          </Menu.Item>
                        </>
                      )}
                    </RowMenu>
                  )),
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
          submit={`Discard ${counted(doomed.count, "message")}`}
          danger
          onSubmit={() => http.POST("/refused/discard", { body: doomed.which })}
          onClose={() => setDoomed(null)}
        >
          Their readings are then lost for good.
        </FormDialog>
      )}
    </Card>
  );
}
