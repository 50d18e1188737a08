import { Stack, Text } from "@mantine/core";
import { useState } from "react";
import { api } from "@/api/client";
import { sentence } from "@/format/words";
import { DeviceSelect } from "./pickers";
import { isComplete, type Selection } from "./selection";

/** Tells why one device is, or is not, among those selected. */
export function Explain({ selection }: { selection: Selection }) {
  const [device, setDevice] = useState<string | null>(null);
  const { data } = api.useQuery(
    "post",
    "/selections/explain",
    { params: { query: { device: device ?? "" } }, body: selection },
    { enabled: !!device && isComplete(selection) },
  );
  return (
    <Stack gap={4}>
      <DeviceSelect
        size="xs"
        maw={260}
        aria-label="Device to check"
        autoFocus
        value={device}
        onChange={setDevice}
      />
      <Text size="sm" role="status" mih={20}>
        {data && sentence(data.summary)}
      </Text>
    </Stack>
  );
}
