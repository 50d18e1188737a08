import { ActionIcon, type ActionIconProps, Tooltip } from "@mantine/core";
import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

type IconButtonProps = { icon: LucideIcon; label: string } & ActionIconProps &
  Omit<ComponentProps<"button">, keyof ActionIconProps>;

export function IconButton({ icon: Icon, label, ...rest }: IconButtonProps) {
  return (
    <Tooltip label={label}>
      <ActionIcon aria-label={label} {...rest}>
        <Icon />
      </ActionIcon>
    </Tooltip>
  );
}
