import { Bell, ChartLine, Cpu, Gauge, KeyRound, Rocket, Settings, Workflow } from "lucide-react";
import { onDemand } from "@/components/onDemand";

/** The server lists the same paths, in `api/console.py`, to answer deep links. */
export const SECTIONS = [
  { path: "/", label: "Overview", Icon: Gauge, load: () => import("@/pages/overview") },
  { path: "/dashboards", label: "Dashboards", Icon: ChartLine, load: () => import("@/pages/dashboards") },
  { path: "/devices", label: "Devices", Icon: Cpu, load: () => import("@/pages/devices") },
  { path: "/models", label: "Models", Icon: Workflow, load: () => import("@/pages/models") },
  { path: "/rollouts", label: "Rollouts", Icon: Rocket, load: () => import("@/pages/rollouts") },
  { path: "/alarms", label: "Alarms", Icon: Bell, load: () => import("@/pages/alarms") },
  { path: "/settings", label: "Settings", Icon: Settings, load: () => import("@/pages/settings") },
  { path: "/access", label: "Access", Icon: KeyRound, load: () => import("@/pages/access") },
].map(({ load, ...section }) => ({ ...section, Page: onDemand(section.path, load) }));

export const sectionAt = (path: string) =>
  SECTIONS.find((section) => section.path === `/${path.split("/")[1]}`);

// The first page's code loads while the session is checked.
void sectionAt(location.pathname)?.Page.prefetch();
