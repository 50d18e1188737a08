import { Badge, Code, Group, ScrollArea, Stack, Text } from "@mantine/core";
import { ArrowRight } from "lucide-react";
import { changesBetween } from "./changes";
import type { Work } from "./document";
import { toLine } from "./yaml";

export function ChangeList({ before, after }: { before: Work; after: Work }) {
  const changes = changesBetween(before, after);
  if (!changes.length) {
    return (
      <Text size="sm" c="dimmed">
        No block, wire or setting differs.
      </Text>
    );
  }
  return (
    <ScrollArea.Autosize mah={320} viewportProps={{ tabIndex: 0, role: "group", "aria-label": "Changes" }}>
      <Stack gap={8} style={{ overflowWrap: "anywhere" }}>
        {changes.map(({ path, before, after }) => {
          const [verb, color] =
            before === undefined
              ? ["Added", "green"]
              : after === undefined
                ? ["Removed", "red"]
                : ["Changed", "blue"];
          return (
            <Group key={JSON.stringify(path)} gap="xs" wrap="nowrap" align="flex-start">
              <Badge color={color} w={68}>
                {verb}
              </Badge>
              <Group gap={6} style={{ rowGap: 2 }}>
                <Text size="sm" fw={500}>
                  {path.slice(path[0] === "blocks" ? 1 : 0).join(" › ")}
                </Text>
                {before !== undefined && <Code td="line-through">{toLine(before)}</Code>}
                {verb === "Changed" && <ArrowRight aria-label="to" />}
                {after !== undefined && <Code>{toLine(after)}</Code>}
              </Group>
            </Group>
          );
        })}
      </Stack>
    </ScrollArea.Autosize>
  );
}
