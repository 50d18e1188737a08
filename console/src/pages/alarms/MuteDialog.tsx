import { MultiSelect, Select, TagsInput, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { isComplete, type Selection } from "@/selection/selection";
import type { Alarm } from "./filter";

const DURATIONS = Object.entries({
  "30m": "30 minutes",
  "1h": "1 hour",
  "4h": "4 hours",
  "12h": "12 hours",
  "1d": "1 day",
  "7d": "7 days",
  "30d": "30 days",
}).map(([value, label]) => ({ value, label }));

interface Scope {
  devices: Selection;
  alarms: string[];
}

export const muteOf = (alarms: Alarm[]): Scope => ({
  devices: { include: { names: [...new Set(alarms.map((alarm) => alarm.device))] } },
  alarms: [...new Set(alarms.map((alarm) => alarm.name))],
});

export function MuteDialog({ initial, onClose }: { initial: Scope; onClose: () => void }) {
  const [mute, setMute] = useState({ ...initial, routes: [] as string[], duration: "1h", note: "" });
  const routes = api.useQuery("get", "/notifications/routes").data?.map((route) => route.name) ?? [];
  return (
    <FormDialog
      title="Mute notifications"
      submit="Mute"
      size="lg"
      done="Muted."
      disabled={!isComplete(mute.devices)}
      onSubmit={() => http.POST("/notifications/mutes", { body: mute })}
      onClose={onClose}
    >
      <Text size="sm">Alarms are still raised and listed, but nobody is notified of them.</Text>
      <SelectionPicker value={mute.devices} onChange={(devices) => setMute({ ...mute, devices })} />
      <TagsInput
        label="Alarms"
        placeholder={mute.alarms.length ? undefined : "All alarms"}
        splitChars={[]}
        value={mute.alarms}
        onChange={(alarms) => setMute({ ...mute, alarms })}
      />
      {routes.length > 1 && (
        <MultiSelect
          label="Routes"
          placeholder={mute.routes.length ? undefined : "All routes"}
          data={routes}
          value={mute.routes}
          onChange={(chosen) => setMute({ ...mute, routes: chosen })}
        />
      )}
      <Select
        label="For"
        data={DURATIONS}
        value={mute.duration}
        onChange={(duration) => duration && setMute({ ...mute, duration })}
      />
      <TextInput
        label="Reason"
        placeholder="Optional"
        value={mute.note}
        onChange={(event) => setMute({ ...mute, note: event.target.value })}
      />
    </FormDialog>
  );
}
