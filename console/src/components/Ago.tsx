import { formatAgo, formatTime } from "@/format/time";
import { useNow } from "./useNow";

/** "5 min ago", kept current, with the exact time as its title. */
export function Ago({ time }: { time: string | number | null | undefined }) {
  const now = useNow();
  if (time == null) return "–";
  return (
    <time dateTime={new Date(time).toISOString()} title={formatTime(time)} style={{ whiteSpace: "nowrap" }}>
      {formatAgo(time, now)}
    </time>
  );
}
