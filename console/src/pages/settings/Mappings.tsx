import { Button, Code, Menu, Stack } from "@mantine/core";
import { Plus, Shuffle } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { RowMenu } from "@/components/menus";
import { RefusedMessages } from "@/components/RefusedMessages";
import { Empty, Loaded } from "@/components/states";

export function Mappings() {
  const mappings = api.useQuery("get", "/mappings");
  const mayAct = useMay("operator");
  const [doomed, setDoomed] = useState<Schemas["Mapping"] | null>(null);
  const columns: Column<Schemas["Mapping"]>[] = [
    { title: "Name", cell: ({ name }) => <TextLink to={`/settings/mapping/${name}`}>{name}</TextLink> },
    { title: "Topic", cell: ({ rule }) => <Code style={{ overflowWrap: "anywhere" }}>{rule.topic}</Code> },
    { title: "Time", wide: true, cell: ({ rule }) => rule.time_field ?? rule.age_field ?? "Its arrival" },
    { title: "Changed", wide: true, right: true, cell: (row) => <Ago time={row.updated_at} /> },
    actionsColumn(
      (row) =>
        mayAct && (
          <RowMenu name={row.name}>
            <Menu.Item color="red" onClick={() => setDoomed(row)}>
              Delete
            </Menu.Item>
          </RowMenu>
        ),
    ),
  ];
  return (
    <Stack gap="sm">
      <Card
        flush
        title="Mappings"
        actions={
          mayAct && (
            <Button component={Link} href="/settings/mapping" size="xs" leftSection={<Plus />}>
              New mapping
            </Button>
          )
        }
      >
        <Loaded query={mappings}>
          {(rows) =>
            rows.length ? (
              <DataTable label="Mappings" rows={rows} rowKey={(row) => row.name} columns={columns} />
            ) : (
              <Empty icon={Shuffle} title="No mappings yet">
                Add one to read the topics and payloads that your devices already send, with no new firmware.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <RefusedMessages />
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.name}?`}
          submit="Delete 1 mapping"
          danger
          onSubmit={() => http.DELETE("/mappings/{name}", { params: { path: { name: doomed.name } } })}
          onClose={() => setDoomed(null)}
        >
          It will no longer read messages on {doomed.rule.topic}. The readings that it stored stay.
        </FormDialog>
      )}
    </Stack>
  );
}
