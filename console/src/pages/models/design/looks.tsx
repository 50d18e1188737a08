import { Code, ThemeIcon } from "@mantine/core";
import {
  Calculator,
  CircleHelp,
  GitFork,
  LogIn,
  type LucideIcon,
  Send,
  Sigma,
  ToggleRight,
  Wrench,
} from "lucide-react";
import type { Schemas } from "@/api/client";
import { humanize, sentence } from "@/format/words";
import type { Fault } from "../document";
import type { WireType } from "./wiring";

export const CATEGORIES: Record<Schemas["Category"], { title: string; icon: LucideIcon; color: string }> = {
  input: { title: "Inputs", icon: LogIn, color: "teal" },
  output: { title: "Outputs", icon: Send, color: "orange" },
  calculation: { title: "Calculations", icon: Calculator, color: "blue" },
  aggregate: { title: "Aggregates", icon: Sigma, color: "violet" },
  logic: { title: "Logic", icon: ToggleRight, color: "green" },
  flow: { title: "Flow", icon: GitFork, color: "yellow" },
  utility: { title: "Utilities", icon: Wrench, color: "gray" },
};

export function CategoryIcon({ category, size = 26 }: { category?: Schemas["Category"]; size?: number }) {
  const { icon: Icon, color } = category ? CATEGORIES[category] : { icon: CircleHelp, color: "red" };
  return (
    <ThemeIcon variant="light" color={color} size={size} radius="sm">
      <Icon style={{ width: size * 0.6 }} />
    </ThemeIcon>
  );
}

const WIRE_COLORS: Record<WireType, string> = {
  float: "blue",
  boolean: "green",
  pulse: "orange",
  string: "violet",
  any: "gray",
};
export const wireStyle = (type: WireType) =>
  ({ "--wire": `var(--mantine-color-${WIRE_COLORS[type]}-text)` }) as React.CSSProperties;

/** The catalogue writes code between backticks, and links to pages of the manual, which is not served here. */
export const Prose = ({ text }: { text: string }) =>
  text
    .replace(/\[([^\]]+)\]\([^)\s]+\)/g, "$1")
    .split("`")
    .map((part, place) =>
      place % 2 ? (
        <Code key={place} fz="0.92em" px={3} py={0}>
          {part}
        </Code>
      ) : (
        part
      ),
    );

/** A fault in words, for where its block is known. */
export function describeFault({ port, parameter, message }: Fault) {
  const subject = port ? `Input ${port}` : parameter && humanize(parameter);
  if (!subject) return sentence(message);
  return sentence(`${subject}${/^(is|needs|should|must|takes) /.test(message) ? "" : ":"} ${message}`);
}
