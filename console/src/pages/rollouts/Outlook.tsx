import { Alert, Stack, Text } from "@mantine/core";
import type { Schemas } from "@/api/client";
import { Facts } from "@/components/layout";
import { formatNumber } from "@/format/numbers";
import { formatDuration } from "@/format/time";
import { counted, sentence } from "@/format/words";
import { NameReport, someOf } from "@/selection/NameReport";

interface OutlookProps {
  selection: Schemas["Outlook"]["selection"];
  outlook?: Schemas["Outlook"];
}

/** Who is in, who is excluded and which names are unknown; and, once the plan is whole, how it would run. */
export function Outlook({ selection, outlook }: OutlookProps) {
  const { count, sample } = outlook ?? selection;
  return (
    <Stack gap="sm">
      <div>
        <Text fz={26} fw={600} lh={1.3}>
          {counted(count, "device")}
        </Text>
        <Text size="sm" c="dimmed" style={{ overflowWrap: "anywhere" }}>
          {someOf(sample, count)}
        </Text>
      </div>
      <Facts
        facts={[
          ["Excluded", selection.exclude && counted(selection.excluded, "device")],
          ["Exclude list", selection.exclude && <NameReport report={selection.exclude} />],
          ["Include list", selection.include && <NameReport report={selection.include} />],
          ["Wrong type", !!outlook?.unfit && `${counted(outlook.unfit, "device")}, left out`],
          ["Waves", outlook?.waves.map(formatNumber).join(", then ")],
          ["Takes at least", !!outlook?.duration && formatDuration(outlook.duration)],
        ]}
      />
      {outlook?.warnings.map((warning) => (
        <Alert key={warning} color="yellow" p="xs">
          {sentence(warning)}
        </Alert>
      ))}
      {(outlook ?? selection).problems.map((problem) => (
        <Alert key={problem} color="red" p="xs">
          {sentence(problem)}
        </Alert>
      ))}
    </Stack>
  );
}
