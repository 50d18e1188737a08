import { Button, Code, Group, Loader, Paper, Stack, Text, TextInput, ThemeIcon, Title } from "@mantine/core";
import { Check } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { api, body, http, useAction } from "@/api/client";
import { href } from "@/components/address";
import { ConnectCommands } from "@/components/ConnectCommands";
import { Facts, PageHeader } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Problem } from "@/components/states";
import { formatValue } from "@/format/numbers";
import { SECOND } from "@/format/time";

function Step({
  number,
  title,
  done,
  children,
}: {
  number: number;
  title: string;
  done: boolean;
  children?: ReactNode;
}) {
  return (
    <Group align="flex-start" wrap="nowrap" gap="sm">
      <ThemeIcon
        radius="xl"
        size={26}
        fz="sm"
        fw={600}
        variant={done || !children ? "light" : "filled"}
        color={done ? "green" : children ? "blue" : "gray"}
      >
        {done ? <Check aria-label="Done" /> : number}
      </ThemeIcon>
      <Stack gap="xs" flex={1} miw={0} pt={3}>
        <Title order={2} c={children ? undefined : "dimmed"}>
          {title}
        </Title>
        {children}
      </Stack>
    </Group>
  );
}

/** From an empty server to a reading, in three steps. */
export function FirstReading() {
  const [name, setName] = useState("");
  const add = useAction(() => body(http.POST("/devices", { body: { name: name.trim() } })), { inline: true });
  const device = add.data;
  const latest = api.useQuery(
    "get",
    "/latest",
    { params: { query: { device: [device?.name ?? ""] } } },
    { enabled: !!device, refetchInterval: SECOND },
  );
  const readings = latest.data?.readings ?? [];
  const arrived = readings.length > 0;
  return (
    <Stack maw={720} mx="auto" mt={{ sm: "xl" }} gap={0}>
      <PageHeader
        title="Connect a device"
        description="Add a device, send a reading as that device, and watch it arrive."
      />
      <Paper withBorder p={{ base: "md", sm: "xl" }}>
        <Stack gap="xl">
          <Step number={1} title="Add a device" done={!!device}>
            {device ? (
              <Text size="sm">{device.name} is registered.</Text>
            ) : (
              <form
                onSubmit={(event) => {
                  event.preventDefault();
                  add.mutate();
                }}
              >
                <Group gap="xs" mb={add.error ? "xs" : 0}>
                  <TextInput
                    flex={1}
                    maw={320}
                    aria-label="Device name"
                    placeholder="A name, such as pump-1"
                    autoFocus
                    value={name}
                    onChange={(event) => setName(event.target.value)}
                  />
                  <Button type="submit" disabled={!name.trim()} loading={add.isPending}>
                    Add device
                  </Button>
                </Group>
                <Problem error={add.error} />
              </form>
            )}
          </Step>
          <Step number={2} title="Send a reading" done={arrived}>
            {device && (
              <>
                <Text size="sm" c="dimmed">
                  Run one of these in a terminal. They hold the device's token, which is shown only now.
                </Text>
                <ConnectCommands device={device.name} token={device.token ?? ""} />
              </>
            )}
          </Step>
          <Step number={3} title="Watch it arrive" done={arrived}>
            {device && (
              <Stack gap="sm" role="status">
                {arrived ? (
                  <>
                    <Text size="sm">The first reading has arrived.</Text>
                    <Facts
                      facts={readings
                        .slice(0, 10)
                        .map((reading) => [reading.metric, reading.digits ?? formatValue(reading.value)])}
                    />
                    <Group gap="xs">
                      <Button component={Link} href={href.device(device.name)}>
                        See its charts
                      </Button>
                      <Button component={Link} href="/" variant="default">
                        Go to the overview
                      </Button>
                    </Group>
                  </>
                ) : (
                  <Group gap="xs" fz="sm" c="dimmed">
                    <Loader size="xs" type="dots" />
                    Waiting for a reading…
                  </Group>
                )}
              </Stack>
            )}
          </Step>
        </Stack>
      </Paper>
      <Text size="sm" c="dimmed" mt="md">
        Have many devices? <TextLink to="/devices/import">Import them from a file</TextLink>. The command{" "}
        <Code>fleetward demo</Code> runs a simulated fleet to look around in.
      </Text>
    </Stack>
  );
}
