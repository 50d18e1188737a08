import { Button, Group, Modal, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { useAction } from "@/api/client";
import { Problem } from "./states";

interface FormDialogProps {
  title: string;
  /** The button's words. For anything destructive they hold the count: "Delete 12 devices". */
  submit: string;
  /** The dialog closes when this succeeds, and shows the refusal when it does not. */
  onSubmit: () => Promise<unknown>;
  onClose: () => void;
  done?: string;
  /** The caller puts something else in its place when it succeeds. */
  staysOpen?: boolean;
  danger?: boolean;
  disabled?: boolean;
  size?: string;
  children?: ReactNode;
}

/** A small form or a confirmation. It is open for as long as it is rendered. */
export function FormDialog({
  title,
  submit,
  onSubmit,
  onClose,
  done,
  staysOpen,
  danger,
  disabled,
  size,
  children,
}: FormDialogProps) {
  const action = useAction(onSubmit, { done, onSuccess: staysOpen ? undefined : onClose, inline: true });
  return (
    <Modal opened onClose={onClose} title={title} size={size} closeOnClickOutside={false}>
      <Stack
        component="form"
        gap="sm"
        fz="sm"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          action.mutate();
        }}
      >
        {children}
        <Problem error={action.error} />
        <Group justify="flex-end" gap="xs" mt="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button
            type="submit"
            color={danger ? "red" : undefined}
            disabled={disabled}
            loading={action.isPending}
          >
            {submit}
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
