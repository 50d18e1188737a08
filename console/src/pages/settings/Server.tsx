import { Badge, Group, Stack, Text } from "@mantine/core";
import { api, type Schemas } from "@/api/client";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { Loaded } from "@/components/states";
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
            <div style={{ overflowWrap: "anywhere" }}>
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
                    {humanize(lease.replace(/[-:/]/, " "))}
                  </Badge>
                ))}
              </Group>
            ) : (
              "None"
            ),
        },
        { title: "Started", right: true, cell: (node) => <Ago time={node.started_at} /> },
      ]}
    />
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
    </Stack>
  );
}
