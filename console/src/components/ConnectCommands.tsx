import { Tabs } from "@mantine/core";
import { API_ROOT, api } from "@/api/client";
import { shellWord } from "@/format/shell";
import { CopyBlock } from "./CopyBlock";

const READING = { temperature: 21.5 };

const command = (...lines: string[][]) =>
  lines.map((words) => words.map(shellWord).join(" ")).join(" \\\n  ");

/** Commands that send one reading as this device. */
export function ConnectCommands({ device, token }: { device: string; token: string }) {
  const { data } = api.useQuery("get", "/ingest", {}, { refetchInterval: false });
  const [user = "", ...secret] = token.split(":");
  const commands = {
    HTTP: command(
      ["curl", `${location.origin}${API_ROOT}/telemetry`],
      ["-H", `Authorization: Bearer ${token}`],
      ["-H", "Content-Type: application/json"],
      ["-d", JSON.stringify({ device, ...READING })],
    ),
    MQTT: command(
      [
        "mosquitto_pub",
        "-h",
        location.hostname.replace(/[[\]]/g, ""),
        "-p",
        String(data?.mqtt_port ?? 1883),
        "-q",
        "1",
        "-i",
        device,
      ],
      ["-u", user, "-P", secret.join(":")],
      ["-t", `devices/${device}/telemetry`, "-m", JSON.stringify(READING)],
    ),
  };
  return (
    <Tabs defaultValue="HTTP">
      <Tabs.List mb="xs">
        {Object.keys(commands).map((name) => (
          <Tabs.Tab key={name} value={name}>
            {name}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {Object.entries(commands).map(([name, text]) => (
        <Tabs.Panel key={name} value={name}>
          <CopyBlock text={text} label="the command" />
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}
