import { Group, Text } from "@mantine/core";
import icon from "./icon.svg";

export function Logo() {
  return (
    <Group gap={9} wrap="nowrap">
      <img src={icon} alt="" width={24} height={24} />
      <Text span fw={650} size="lg" lts={-0.2}>
        Fleetward
      </Text>
    </Group>
  );
}
