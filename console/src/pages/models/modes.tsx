import { Badge } from "@mantine/core";
import type { Schemas } from "@/api/client";

export type Mode = Schemas["Mode"];

export const MODES: Record<Mode, { label: string; color: string; meaning: string }> = {
  draft: { label: "Draft", color: "gray", meaning: "It does not run." },
  test: {
    label: "Test",
    color: "violet",
    meaning: "It runs on live readings. Its outputs are listed, and nothing is stored, raised or sent.",
  },
  production: {
    label: "Production",
    color: "green",
    meaning: "It runs on live readings, stores its results, raises alarms and sends commands.",
  },
};

export const ModeBadge = ({ mode }: { mode: Mode }) => (
  <Badge color={MODES[mode].color}>{MODES[mode].label}</Badge>
);
