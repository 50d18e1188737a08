import { Badge, Group, Stack, Text } from "@mantine/core";
import { api, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { CopyBlock } from "@/components/CopyBlock";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { Loaded } from "@/components/states";
import { shellWord } from "@/format/shell";
import { counted, humanize } from "@/format/words";

function Nodes({ items, answered_by }: Schemas["NodeList"]) {
  return (
    <DataTable
      label="Nodes"
      rows={items}
      rowKey={(node) => node.id}
      columns={[
        {
          title: "Node",
          cell: ({ id, host }) => (
            <div>
              {host}
              <Text size="xs" c="dimmed">
                Number {id}
                {id === answered_by && items.length > 1 && ", which answered"}
              </Text>
            </div>
          ),
        },
        {
          title: "Leases",
          width: "55%",
          cell: ({ leases }) =>
            leases.length ? (
              <Group gap={4}>
                {leases.map((lease) => (
                  <Badge key={lease} color={lease === "coordinator" ? "blue" : "gray"}>
                    {humanize(lease.replace("-", " "))}
                  </Badge>
                ))}
              </Group>
            ) : (
              "None"
            ),
        },
        { title: "Started", wide: true, right: true, cell: (node) => <Ago time={node.started_at} /> },
      ]}
    />
  );
}

function Backup() {
  const latest = api.useQuery("get", "/backups/latest");
  return (
    <Card title="Backup">
      <Loaded query={latest}>
        {({ taken_at }) => (
          <Stack gap="xs">
            <Text size="sm">
              {taken_at ? (
                <>
                  The last backup was taken <Ago time={taken_at} />.
                </>
              ) : (
                "No backup has been taken yet."
              )}{" "}
              A backup holds the server's own keys and all its history, so it goes to a folder and not through
              the browser. Run this with an admin key in FLEETWARD_KEY:
            </Text>
            <CopyBlock
              label="the command"
              text={`FLEETWARD_URL=${shellWord(location.origin)} fleetward backup FOLDER`}
            />
          </Stack>
        )}
      </Loaded>
    </Card>
  );
}

export function Server() {
  const nodes = api.useQuery("get", "/nodes");
  return (
    <Stack gap="sm" maw={900}>
      <Card flush title={nodes.data ? counted(nodes.data.items.length, "node") : "Nodes"}>
        <Text size="sm" c="dimmed" px="md" pb="xs">
          Each partition's readings are stored and judged by the node that holds its lease. The coordinator
          does the work for the whole fleet. In a cluster, the leases of a node that stops move to the others.
        </Text>
        <Loaded query={nodes}>{(list) => <Nodes {...list} />}</Loaded>
      </Card>
      <Backup />
    </Stack>
  );
}
