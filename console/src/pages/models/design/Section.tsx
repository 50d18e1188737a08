import { Group, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import classes from "./Designer.module.css";

interface SectionProps {
  title?: string;
  actions?: ReactNode;
  disabled?: boolean;
  children: ReactNode;
}

/** A part of the panel beside the canvas. */
export function Section({ title, actions, disabled, children }: SectionProps) {
  return (
    <Stack
      renderRoot={(props) => <fieldset {...props} disabled={disabled} />}
      gap="sm"
      className={classes.section}
    >
      {title && (
        <Group justify="space-between" h={20} align="center" wrap="nowrap">
          <Title order={2} size="h3">
            {title}
          </Title>
          {actions}
        </Group>
      )}
      {children}
    </Stack>
  );
}
