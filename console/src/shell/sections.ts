import { queryOptions } from "@tanstack/react-query";
import { Bell, ChartLine, Cpu, Gauge, KeyRound, Rocket, Settings, Workflow } from "lucide-react";
import { queries } from "@/api/client";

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
];

export const sectionAt = (path: string) =>
  SECTIONS.find((section) => section.path === `/${path.split("/")[1]}`);

/** A section's code. Not through `lazy`, since React keeps a fallback up for 300 ms, however soon the code is there. */
export const sectionCode = ({ path, load }: (typeof SECTIONS)[number]) =>
  queryOptions({
    queryKey: ["section", path],
    queryFn: async () => ({ Page: (await load()).default }),
    staleTime: "static",
    gcTime: Infinity,
    refetchInterval: false,
  });

// The first page's code loads while the session is checked.
const first = sectionAt(location.pathname);
if (first) void queries.prefetchQuery(sectionCode(first));
