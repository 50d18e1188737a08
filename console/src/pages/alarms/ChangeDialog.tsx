import { Text, Textarea } from "@mantine/core";
import { useState } from "react";
import { body, http, notify } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { counted, humanize } from "@/format/words";
import type { Filter } from "./filter";

export interface Change {
  verb: "acknowledge" | "clear";
  alarms: Filter;
  count: number;
}

const WORDS = {
  acknowledge: { past: "Acknowledged", effect: "An acknowledged alarm stays open, and its reminders stop." },
  clear: { past: "Cleared", effect: "A cleared alarm is closed, whether or not its cause has gone." },
};

export function ChangeDialog({
  change: { verb, alarms, count },
  onDone,
  onClose,
}: {
  change: Change;
  onDone?: () => void;
  onClose: () => void;
}) {
  const [note, setNote] = useState("");
  const words = `${humanize(verb)} ${counted(count, "alarm")}`;
  async function submit() {
    const { changed } = await body(http.POST(`/alarms/${verb}`, { body: { alarms, note } }));
    notify(
      `${WORDS[verb].past} ${counted(changed, "alarm")}.${changed < count ? " The others did not need it." : ""}`,
    );
    onDone?.();
  }
  return (
    <FormDialog title={words} submit={words} danger={verb === "clear"} onSubmit={submit} onClose={onClose}>
      <Text size="sm">{WORDS[verb].effect}</Text>
      <Textarea
        label="Note"
        placeholder="Optional"
        data-autofocus
        value={note}
        onChange={(event) => setNote(event.target.value)}
      />
    </FormDialog>
  );
}
