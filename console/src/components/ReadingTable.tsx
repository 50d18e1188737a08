import { formatTime } from "@/format/time";
import { asText } from "@/format/words";
import { DataTable } from "./DataTable";

/** Readings as the server has understood them, for a preview. */
export function ReadingTable({
  readings,
}: {
  readings: { device: string; metric: string; time: string; value: unknown }[];
}) {
  return (
    <DataTable
      label="Readings"
      rows={[...readings.entries()]}
      rowKey={([place]) => place}
      columns={[
        { title: "Device", cell: ([, row]) => row.device },
        { title: "Metric", cell: ([, row]) => row.metric },
        { title: "Time", cell: ([, row]) => formatTime(row.time) },
        { title: "Value", right: true, cell: ([, row]) => asText(row.value) },
      ]}
    />
  );
}
