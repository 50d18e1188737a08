import { Button, Modal, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { CopyBlock } from "./CopyBlock";

/** Shows a secret that the server will never show again. */
export function TokenDialog({
  title,
  token,
  onClose,
  children,
}: {
  title: string;
  token: string;
  onClose: () => void;
  children?: ReactNode;
}) {
  return (
    <Modal opened onClose={onClose} title={title} size="lg" closeOnClickOutside={false}>
      <Stack gap="xs" fz="sm">
        <Text size="sm">Copy it now: it is never shown again.</Text>
        <CopyBlock text={token} label="the token" />
        {children}
        <Button ml="auto" mt="xs" onClick={onClose}>
          Done
        </Button>
      </Stack>
    </Modal>
  );
}
