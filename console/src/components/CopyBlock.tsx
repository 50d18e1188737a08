import { Code, Group } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { Check, Copy } from "lucide-react";
import { useRef } from "react";
import { IconButton } from "./IconButton";

/** A command or a secret, with a button that copies it. */
export function CopyBlock({ text, label }: { text: string; label: string }) {
  const clipboard = useClipboard();
  const block = useRef<HTMLElement>(null);

  function copy() {
    // Over plain HTTP browsers offer no clipboard: the text is then left selected, for the keyboard.
    if (isSecureContext) clipboard.copy(text);
    else if (block.current) getSelection()?.selectAllChildren(block.current);
  }
  return (
    <Group gap={4} align="flex-start" wrap="nowrap" bg="var(--hover)" bdrs="sm" p={4}>
      <Code
        ref={block}
        block
        flex={1}
        bg="transparent"
        p={6}
        style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}
      >
        {text}
      </Code>
      <IconButton
        icon={clipboard.copied ? Check : Copy}
        label={`${isSecureContext ? "Copy" : "Select"} ${label}`}
        onClick={copy}
      />
    </Group>
  );
}
