import { Anchor } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { href } from "./address";

export function TextLink({ to, children }: { to: string; children: ReactNode }) {
  return (
    <Anchor component={Link} href={to} fz="inherit" fw={500} style={{ overflowWrap: "break-word" }}>
      {children}
    </Anchor>
  );
}

export const DeviceLink = ({ name }: { name: string }) => <TextLink to={href.device(name)}>{name}</TextLink>;
