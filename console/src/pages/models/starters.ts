import { Activity, BellRing, type LucideIcon, PencilRuler, WifiOff } from "lucide-react";
import type { Entry } from "./document";

interface Starter {
  title: string;
  description: string;
  icon: LucideIcon;
  blocks?: (metric: string) => Record<string, Entry>;
}

const alarm = (name: string, create: string, clear: string) => ({
  type: "raise_alarm",
  name,
  inputs: { create, clear },
});

export const STARTERS: Record<string, Starter> = {
  blank: { title: "Empty canvas", description: "Draw it block by block.", icon: PencilRuler },
  limit: {
    title: "Over a limit",
    description: "Raises an alarm while a metric’s average stays too high.",
    icon: BellRing,
    blocks: (metric) => ({
      reading: { type: "measurement", metric },
      smooth: { type: "average", window: "1m", inputs: { value: "reading" } },
      high: { type: "threshold", value: 80, hysteresis: 2, inputs: { value: "smooth" } },
      alarm: alarm("too-high", "high.breached", "high.within"),
    }),
  },
  silent: {
    title: "Gone silent",
    description: "Raises an alarm when a metric stops arriving.",
    icon: WifiOff,
    blocks: (metric) => ({
      reading: { type: "measurement", metric },
      silent: { type: "missing_data", duration: "10m", inputs: { value: "reading" } },
      alarm: alarm("silent", "silent.missing", "silent.present"),
    }),
  },
  unusual: {
    title: "Unusual value",
    description: "Raises an alarm when a device strays far from its own past.",
    icon: Activity,
    blocks: (metric) => ({
      reading: { type: "measurement", metric },
      score: { type: "z_score", window: "1d", warm_up: "1h", inputs: { value: "reading" } },
      size: { type: "expression", expression: "abs(score)", inputs: { score: "score" } },
      unusual: { type: "threshold", value: 4, hysteresis: 1, inputs: { value: "size" } },
      alarm: alarm("unusual", "unusual.breached", "unusual.within"),
    }),
  },
};
