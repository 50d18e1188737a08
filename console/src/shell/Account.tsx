import {
  ActionIcon,
  Box,
  Group,
  Text,
  Tooltip,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { LogOut, Moon, Sun } from "lucide-react";
import { type Schemas, useAction } from "@/api/client";
import { signOut } from "@/api/session";

export function Account({ session }: { session: Schemas["Session"] }) {
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  const leave = useAction(signOut);
  return (
    <Group gap={2} wrap="nowrap" pl={10} py={4}>
      <Box flex={1} miw={0}>
        <Text size="sm" fw={550} truncate>
          {session.name}
        </Text>
        <Text size="xs" c="dimmed" tt="capitalize">
          {session.role}
        </Text>
      </Box>
      <Tooltip label={`Use the ${other} theme`}>
        <ActionIcon aria-label={`Use the ${other} theme`} onClick={() => setColorScheme(other)}>
          {other === "dark" ? <Moon /> : <Sun />}
        </ActionIcon>
      </Tooltip>
      <Tooltip label="Sign out">
        <ActionIcon aria-label="Sign out" onClick={() => leave.mutate()}>
          <LogOut />
        </ActionIcon>
      </Tooltip>
    </Group>
  );
}
