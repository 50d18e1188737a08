import { Anchor } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useMay } from "@/api/session";
import { href } from "./address";

export function TextLink({ to, children }: { to: string; children: ReactNode }) {
  return (
    <Anchor component={Link} href={to} fz="inherit" fw={500} style={{ overflowWrap: "break-word" }}>
      {children}
    </Anchor>
  );
}

/** Looks like a link, and opens something on this page. */
export function TextButton({ onClick, children }: { onClick: () => void; children: ReactNode }) {
  return (
    <Anchor
      component="button"
      inherit
      fw={500}
      ta="left"
      style={{ overflowWrap: "anywhere" }}
      onClick={onClick}
    >
      {children}
    </Anchor>
  );
}

/** A link to where something is made. For a viewer it is plain text. */
export const OperatorLink = (props: { to: string; children: ReactNode }) =>
  useMay("operator") ? <TextLink {...props} /> : props.children;

/** A longer name may break anywhere, or it would push a table's other columns out of sight. */
const LONGEST_UNBROKEN = 20;

export const DeviceLink = ({ name }: { name: string }) => (
  <TextLink to={href.device(name)}>
    {name.length > LONGEST_UNBROKEN ? <span style={{ overflowWrap: "anywhere" }}>{name}</span> : name}
  </TextLink>
);
