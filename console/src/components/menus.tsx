import { ActionIcon, type ActionIconProps, Menu } from "@mantine/core";
import { Ellipsis } from "lucide-react";
import type { ReactNode } from "react";

function ActionMenu({ children, ...button }: ActionIconProps & { "aria-label": string }) {
  return (
    <Menu>
      <Menu.Target>
        <ActionIcon {...button}>
          <Ellipsis />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown>{children}</Menu.Dropdown>
    </Menu>
  );
}

/** The actions on one row of a table, as `Menu.Item`s. */
export function RowMenu({ name, children }: { name: string; children: ReactNode }) {
  return <ActionMenu aria-label={`Actions for ${name}`}>{children}</ActionMenu>;
}

/** The actions of a page that have no button of their own, as `Menu.Item`s. */
export function MoreActions({ children }: { children: ReactNode }) {
  return (
    <ActionMenu variant="default" size={36} aria-label="More actions">
      {children}
    </ActionMenu>
  );
}
