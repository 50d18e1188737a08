import { Button, Select, TextInput } from "@mantine/core";
import { useState } from "react";
import { http, type Schemas } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { humanize } from "@/format/words";

const SEVERITIES = ["warning", "minor", "major", "critical"].map((value) => ({
  value,
  label: humanize(value),
}));

export function RaiseAlarm({ device }: { device: string }) {
  const [alarm, setAlarm] = useState<Schemas["NewAlarm"] | null>(null);
  return (
    <>
      <Button
        size="xs"
        variant="default"
        onClick={() => setAlarm({ device, name: "", severity: "major", message: "" })}
      >
        Raise an alarm
      </Button>
      {alarm && (
        <FormDialog
          title={`Raise an alarm on ${device}`}
          submit="Raise"
          disabled={!alarm.name}
          onSubmit={() => http.POST("/alarms", { body: alarm })}
          onClose={() => setAlarm(null)}
        >
          <TextInput
            label="Name"
            data-autofocus
            value={alarm.name}
            onChange={(event) => setAlarm({ ...alarm, name: event.target.value })}
          />
          <Select
            label="Severity"
            data={SEVERITIES}
            value={alarm.severity}
            onChange={(severity) => setAlarm({ ...alarm, severity: severity as Schemas["Severity"] })}
          />
          <TextInput
            label="Message"
            placeholder="Optional"
            value={alarm.message}
            onChange={(event) => setAlarm({ ...alarm, message: event.target.value })}
          />
        </FormDialog>
      )}
    </>
  );
}
