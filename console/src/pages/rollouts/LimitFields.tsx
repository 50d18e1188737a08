import { SimpleGrid, TagsInput } from "@mantine/core";
import { exactDuration } from "@/format/exactDuration";
import { LOCAL_ZONE, wallClock } from "@/format/time";
import { faultAt, type PlanProps, Typed } from "./fields";
import { type Plan, windowText } from "./plan";

const local = (time?: string | null) =>
  time?.endsWith("Z") ? wallClock(Date.parse(time), LOCAL_ZONE) : time;
const instant = (time?: string | null) =>
  time && !time.endsWith("Z") ? (new Date(time).toJSON() ?? time) : time;

/** What `LimitFields` edits, as the server takes it. */
export const limitsOf = ({ rate, max_in_progress, timeout, retries, abort, schedule }: Plan) => ({
  rate,
  max_in_progress,
  timeout,
  retries,
  abort,
  schedule: { ...schedule, start: instant(schedule?.start), end: instant(schedule?.end) },
});

/** The parts of a plan that can still change while it runs. */
export function LimitFields({ plan, change, refusal, usualTimeout }: PlanProps & { usualTimeout?: string }) {
  const {
    rate,
    schedule,
    abort: [abort, ...otherAborts] = [],
    retries: [retry, ...otherRetries] = [],
  } = plan;
  const growth = rate?.growth;
  const step = growth?.every_released ? "every_released" : "every_succeeded";
  const windows = schedule?.windows ?? [];
  const field = (
    path: string,
    label: string,
    placeholder: string,
    value: string | number | null | undefined,
    onChange: (typed: never) => void,
  ) => <Typed {...{ label, placeholder, value, onChange }} error={faultAt(path, refusal)} />;
  const moment = (key: "start" | "end", label: string) => (
    <Typed
      label={`${label} (${LOCAL_ZONE})`}
      type="datetime-local"
      value={local(schedule?.[key])}
      onChange={(time) => change({ schedule: { ...schedule, [key]: time } })}
    />
  );
  return (
    <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
      {field("rate.per_minute", "Devices per minute", "No limit", rate?.per_minute, (per_minute) =>
        change({ rate: { ...rate, per_minute } }),
      )}
      {field("max_in_progress", "Devices updating at once", "No limit", plan.max_in_progress, (most) =>
        change({ max_in_progress: most }),
      )}
      {field(
        "timeout",
        "Time allowed per device",
        usualTimeout ?? "No limit",
        exactDuration(plan.timeout),
        (timeout) => change({ timeout }),
      )}
      {field("retries.0.times", "Retries per device", "None", retry?.times, (times) =>
        change({ retries: times ? [{ ...retry, times }, ...otherRetries] : otherRetries }),
      )}
      {field("rate.growth.start", "Ramp up from this many a minute", "No ramp", growth?.start, (start) =>
        change({
          rate: { ...rate, growth: start && { ...(growth ?? { factor: 2, every_succeeded: 100 }), start } },
        }),
      )}
      {growth ? (
        <SimpleGrid cols={2} spacing="sm">
          {field("rate.growth.factor", "Times", "", growth.factor, (factor) =>
            change({ rate: { ...rate, growth: { ...growth, factor } } }),
          )}
          {field(
            `rate.growth.${step}`,
            step === "every_released" ? "Per so many released" : "Per so many updated",
            "",
            growth[step],
            (count) => change({ rate: { ...rate, growth: { ...growth, [step]: count } } }),
          )}
        </SimpleGrid>
      ) : (
        <SimpleGrid visibleFrom="xs" />
      )}
      {field("abort.0.percent", "Cancel at this percent of failures", "Never", abort?.percent, (percent) =>
        change({ abort: percent ? [{ after: 10, ...abort, percent }, ...otherAborts] : otherAborts }),
      )}
      {abort ? (
        field("abort.0.after", "Once this many have finished", "", abort.after, (after) =>
          change({ abort: [{ ...abort, after }, ...otherAborts] }),
        )
      ) : (
        <SimpleGrid visibleFrom="xs" />
      )}
      {moment("start", "Start at")}
      {moment("end", "End at")}
      <TagsInput
        label="Maintenance windows"
        description={`Devices start only inside one. Write them like Mon-Fri 22:00-04:00 ${LOCAL_ZONE}`}
        placeholder={windows.length ? undefined : "Always open"}
        style={{ gridColumn: "1 / -1" }}
        splitChars={[]}
        error={windows.map((_, place) => faultAt(`schedule.windows.${place}`, refusal)).find(Boolean)}
        value={windows.map(windowText)}
        onChange={(texts) => {
          const kept = texts.map(
            (text) => windows.find((each) => windowText(each) === text) ?? (text as never),
          );
          change({ schedule: { ...schedule, windows: kept } });
        }}
      />
    </SimpleGrid>
  );
}
