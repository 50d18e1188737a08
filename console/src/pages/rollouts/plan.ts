import type { Schemas } from "@/api/client";
import { exactDuration } from "@/format/exactDuration";
import { formatNumber } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { counted } from "@/format/words";

/** While it is edited, its numbers and durations may be text, which the server reads or refuses. */
export type Plan = Schemas["Plan-Input"];
export type StoredPlan = Schemas["Plan-Output"];
export type Watch = Schemas["Watch-Output"];

const clock = (minutes: number) =>
  [Math.floor(minutes / 60) % 24, minutes % 60].map((part) => String(part).padStart(2, "0")).join(":");

/** A window as people write it, "Mon-Fri 22:00-04:00 Europe/Berlin", or in cron's terms if it takes those. */
export function windowText(window: Schemas["Window-Input"] | string) {
  if (typeof window === "string") return window;
  const [, minute, hour, days] =
    /^(\d+) (\d+) \* \* (\*|[a-z,-]+)$/i.exec(window.opens.replace(/(?<=[a-z])-7\b/gi, "-Sun")) ?? [];
  const [opens, minutes] = [Number(hour) * 60 + Number(minute), Number(window.duration) / 60];
  return days && Number.isInteger(minutes) && minutes <= 1440
    ? `${days === "*" ? "" : `${days} `}${clock(opens)}-${clock(opens + minutes).replace("00:00", "24:00")} ${window.timezone}`
    : `${window.opens} for ${exactDuration(window.duration)} (${window.timezone})`;
}

export const watchText = ({ metric, worse }: Watch) => (worse === "either" ? metric : `${metric} (${worse})`);

export const wavesText = (waves: StoredPlan["waves"]) =>
  waves
    .map(({ count, percent }) =>
      count
        ? counted(count, "device")
        : percent && percent < 100
          ? `${percent}%`
          : waves.length > 1
            ? "the rest"
            : "all",
    )
    .join(", ");

const FAULTS = { any: "failures", failed: "failed installs", rejected: "rejections", timed_out: "timeouts" };

function rateText({ per_minute: most, growth }: StoredPlan["rate"]) {
  if (!growth) return most && `${formatNumber(most)} a minute`;
  const step = growth.every_succeeded
    ? counted(growth.every_succeeded, "success", "successes")
    : `${growth.every_released} released`;
  return `${formatNumber(growth.start)} a minute, times ${growth.factor} every ${step}${most ? `, up to ${formatNumber(most)}` : ""}`;
}

/** What limits and guards a plan, for `Facts`. */
export function planFacts(plan: StoredPlan): [string, string | number | null | false][] {
  const { gates, schedule } = plan;
  return [
    [
      "Gates",
      gates ? `Halt it, ${gates.roll_back && plan.artifact ? "and roll back" : "and wait for you"}` : "None",
    ],
    ["Also watch", gates?.watch.map(watchText).join(", ") ?? null],
    ["Spread over", plan.spread],
    ["Rate", rateText(plan.rate)],
    ["At once", plan.max_in_progress && counted(plan.max_in_progress, "device")],
    ["Time per device", exactDuration(plan.timeout)],
    ["Retries", plan.retries.map(({ times, on }) => `${times} after ${FAULTS[on]}`).join(", ")],
    [
      "Cancels at",
      plan.abort
        .map(
          ({ percent, on, after }) => `${percent}% ${FAULTS[on]}, once ${formatNumber(after)} have finished`,
        )
        .join("; "),
    ],
    ["Starts", schedule.start && formatTime(schedule.start)],
    ["Ends", schedule.end && formatTime(schedule.end)],
    ["Windows", schedule.windows.map(windowText).join("; ")],
    ["Downgrades", plan.allow_downgrade && "Allowed"],
  ];
}
