import { Button, Group, Menu, Tabs, Text } from "@mantine/core";
import { Pencil, SquareTerminal } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { href, useNameInPath, useParameters } from "@/components/address";
import { Card, PageHeader, TabList } from "@/components/layout";
import { TextLink } from "@/components/links";
import { MoreActions } from "@/components/menus";
import { RefusedMessages } from "@/components/RefusedMessages";
import { Loaded } from "@/components/states";
import { StatusBadge } from "@/components/status";
import { asText, counted, humanize } from "@/format/words";
import { fieldIs } from "@/selection/fields";
import { Delete, oneDevice, SendCommand } from "../bulkDialogs";
import { DeviceDialog } from "../DeviceDialog";
import { Events } from "../Events";
import { Charts } from "./Charts";
import { Credentials } from "./Credentials";
import { Alarms, Commands, Updates } from "./records";
import { SendReading } from "./SendReading";
import { Shadow } from "./Shadow";

type Device = Schemas["DeviceDetails"];

const TABS = {
  charts: Charts,
  shadow: Shadow,
  alarms: Alarms,
  updates: Updates,
  commands: Commands,
  events: Events,
  refused: RefusedMessages,
};

function Actions({ device }: { device: Device }) {
  const [dialog, setDialog] = useState<"edit" | "command" | "reading" | "delete" | null>(null);
  const [, navigate] = useLocation();
  const { name } = device;
  const shared = {
    target: oneDevice(name),
    onClose: () => setDialog(null),
  };

  return (
    <>
      <Button variant="default" leftSection={<SquareTerminal />} onClick={() => setDialog("command")}>
        Send a command
      </Button>
      <Button variant="default" leftSection={<Pencil />} onClick={() => setDialog("edit")}>
        Edit
      </Button>
      <MoreActions>
        <Menu.Item onClick={() => setDialog("reading")}>Send a reading as this device</Menu.Item>
        <Menu.Item color="red" onClick={() => setDialog("delete")}>
          Delete
        </Menu.Item>
      </MoreActions>
      {dialog === "reading" && <SendReading device={name} onClose={shared.onClose} />}
      {dialog === "edit" && <DeviceDialog device={device} onClose={shared.onClose} />}
      {dialog === "command" && <SendCommand {...shared} />}
      {dialog === "delete" && <Delete {...shared} onDone={() => navigate("/devices")} />}
    </>
  );
}

/** More would push the charts out of view. */
const ATTRIBUTES_AT_FIRST = 24;

function Summary({ device: { type, attributes, groups, connection } }: { device: Device }) {
  const [most, setMost] = useState(ATTRIBUTES_AT_FIRST);
  const all = Object.entries(attributes);
  const facts = [
    ["Type", type],
    [
      "Groups",
      groups.length > 0 && (
        <Group style={{ gap: "0 12px" }}>
          {groups.map((group) => (
            <TextLink key={group} to={href.devices(fieldIs("group", group))}>
              {group}
            </TextLink>
          ))}
        </Group>
      ),
    ],
    ...all.slice(0, most).map(([name, value]) => [humanize(name), asText(value)] as const),
    [
      connection.connected || !connection.at ? "Connected" : "Disconnected",
      connection.at ? (
        <>
          <Ago time={connection.at} />
          {connection.reason && ` (${humanize(connection.reason.toLowerCase())})`}
        </>
      ) : (
        "Never"
      ),
    ],
  ] as const;
  return (
    <Card>
      <Group style={{ gap: "10px 36px" }} align="flex-start">
        {facts.map(
          ([name, value], place) =>
            value && (
              <div key={place} style={{ overflowWrap: "anywhere" }}>
                <Text size="xs" c="dimmed">
                  {name}
                </Text>
                <Text component="div" size="sm">
                  {value}
                </Text>
              </div>
            ),
        )}
        {all.length > most && (
          <Button size="xs" variant="default" onClick={() => setMost(Infinity)}>
            Show all {counted(all.length, "attribute")}
          </Button>
        )}
      </Group>
    </Card>
  );
}

export function DevicePage() {
  const name = useNameInPath();
  const [{ tab = "charts" }, setParameters] = useParameters();
  const found = api.useQuery("get", "/devices/{name}", { params: { path: { name } } });
  const mayAct = useMay("operator");
  const tabs = mayAct ? { ...TABS, credentials: Credentials } : TABS;
  return (
    <>
      <PageHeader
        title={name}
        parent={{ label: "Devices", href: "/devices" }}
        badge={found.data && <StatusBadge status={found.data.connection.connected ? "online" : "offline"} />}
      >
        {mayAct && found.data && <Actions device={found.data} />}
      </PageHeader>
      <Loaded query={found}>
        {(device) => (
          <>
            <Summary device={device} />
            <Tabs
              value={tab}
              onChange={(chosen) => setParameters({ tab: chosen })}
              keepMounted={false}
              mt="md"
            >
              <TabList chosen={tab} mb="sm">
                {Object.keys(tabs).map((key) => (
                  <Tabs.Tab key={key} value={key}>
                    {humanize(key)}
                  </Tabs.Tab>
                ))}
              </TabList>
              {Object.entries(tabs).map(([key, Tab]) => (
                <Tabs.Panel key={key} value={key}>
                  <Tab device={name} shadows={device.shadows} />
                </Tabs.Panel>
              ))}
            </Tabs>
          </>
        )}
      </Loaded>
    </>
  );
}
