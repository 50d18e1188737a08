import { createStore } from "@/api/store";
import { formatAgo, formatTime } from "@/format/time";

const tick = createStore(0);
setInterval(() => tick.set(tick.get() + 1), 5000);

/** "5 min ago", kept current, with the exact time as its title. */
export function Ago({ time }: { time: string | number | null | undefined }) {
  tick.useValue();
  if (time == null) return "–";
  return (
    <time dateTime={new Date(time).toISOString()} title={formatTime(time)} style={{ whiteSpace: "nowrap" }}>
      {formatAgo(time)}
    </time>
  );
}
