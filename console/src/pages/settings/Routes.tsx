import { Badge, Button, Menu, Text } from "@mantine/core";
import { Plus, Send } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, http, type Schemas, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { RowMenu } from "@/components/menus";
import { Empty, Loaded } from "@/components/states";
import { counted, humanize, sentence } from "@/format/words";
import { describeSelection } from "@/selection/selection";

type Route = Schemas["Route"];

const at = (name: string) => ({ params: { path: { name } } });

function Test({ name }: { name: string }) {
  const test = useAction(() => http.POST("/notifications/routes/{name}/test", at(name)), {
    done: `${name} took the test message.`,
  });
  return (
    <Button
      size="compact-sm"
      flex="none"
      mr={6}
      variant="default"
      aria-label={`Test ${name}`}
      loading={test.isPending}
      onClick={() => test.mutate()}
    >
      Test
    </Button>
  );
}

function State({ route: { enabled, error, waiting, retry_at } }: { route: Route }) {
  if (!enabled) return <Badge color="gray">Off</Badge>;
  if (!error) return <Badge color="green">On</Badge>;
  return (
    <>
      <Badge color="red">Failing</Badge>
      <Text size="xs" c="dimmed" maw={320} style={{ overflowWrap: "anywhere" }}>
        {sentence(error)} {counted(waiting, "notification")} waiting; next try <Ago time={retry_at} />.
      </Text>
    </>
  );
}

const scope = ({ severity, alarms, devices }: Route) =>
  [
    severity === "warning"
      ? "Any severity"
      : `${humanize(severity)}${severity === "critical" ? "" : " or worse"}`,
    alarms.join(", "),
    devices && describeSelection(devices),
  ]
    .filter(Boolean)
    .join(" · ");

export function Routes() {
  const routes = api.useQuery("get", "/notifications/routes");
  const [mayTest, isAdmin] = [useMay("operator"), useMay("admin")];
  const [doomed, setDoomed] = useState<Route | null>(null);
  const columns: Column<Route>[] = [
    {
      title: "Route",
      cell: ({ name, service }) => (
        <>
          <TextLink to={`/settings/route/${encodeURIComponent(name)}`}>{name}</TextLink>
          <Text size="xs" c="dimmed">
            {service}
          </Text>
        </>
      ),
    },
    { title: "Alarms", wide: true, cell: scope },
    { title: "State", cell: (route) => <State route={route} /> },
    { title: "Last sent", wide: true, right: true, cell: (route) => <Ago time={route.sent_at} /> },
    actionsColumn((route) => (
      <>
        {mayTest && <Test name={route.name} />}
        {isAdmin && (
          <RowMenu name={route.name}>
            <Menu.Item color="red" onClick={() => setDoomed(route)}>
              Delete
            </Menu.Item>
          </RowMenu>
        )}
      </>
    )),
  ];
  return (
    <Card
      flush
      title="Notification routes"
      actions={
        <>
          <Button component={Link} href="/alarms/mutes" size="xs" variant="default">
            Mutes
          </Button>
          {isAdmin && (
            <Button component={Link} href="/settings/route" size="xs" leftSection={<Plus />}>
              New route
            </Button>
          )}
        </>
      }
    >
      <Loaded query={routes}>
        {(rows) =>
          rows.length ? (
            <DataTable label="Routes" rows={rows} rowKey={(route) => route.name} columns={columns} />
          ) : (
            <Empty icon={Send} title="Nobody is notified yet">
              {isAdmin ? "Add" : "Ask an admin for"} a route, to hear of alarms and halted rollouts by e-mail,
              chat or webhook.
            </Empty>
          )
        }
      </Loaded>
      {doomed && (
        <FormDialog
          title={`Delete ${doomed.name}?`}
          submit="Delete 1 route"
          danger
          onSubmit={() => http.DELETE("/notifications/routes/{name}", at(doomed.name))}
          onClose={() => setDoomed(null)}
        >
          Its address is forgotten
          {doomed.waiting > 0 && `, and ${counted(doomed.waiting, "waiting notification")} dropped`}.
        </FormDialog>
      )}
    </Card>
  );
}
