import { Text } from "@mantine/core";
import type { Schemas } from "@/api/client";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";

const MOST_SHOWN = 12;

export const someOf = (names: string[], count: number) =>
  names.slice(0, MOST_SHOWN).join(", ") + (count > Math.min(MOST_SHOWN, names.length) ? ", …" : "");

/** Which of some listed names belong to no device, and which nearly do. */
export function NameReport({ report }: { report: Schemas["ListReport"] }) {
  const misses = report.near_misses.map((miss) => `"${miss.listed}" resembles "${miss.device}"`);
  return (
    <div style={{ overflowWrap: "anywhere" }}>
      <Text size="sm">
        {counted(report.count, "name")},{" "}
        {report.unknown_count
          ? `${formatNumber(report.unknown_count)} unknown: ${someOf(report.unknown, report.unknown_count)}`
          : "all known"}
      </Text>
      {misses.length > 0 && (
        <Text size="sm" c="orange">
          {someOf(misses, report.near_miss_count)}
        </Text>
      )}
    </div>
  );
}
