import { Radio, Stack, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { Problem } from "@/components/states";
import { counted } from "@/format/words";
import { usePreview } from "@/selection/selection";
import { ChangeList } from "./ChangeList";
import { selectionOf } from "./devices";
import { workOf } from "./document";
import classes from "./Models.module.css";
import { MODES, type Mode } from "./modes";
import { type Editing, named } from "./useEditing";

/** The models that have this one as their template. */
export function useFollowers(name: string) {
  const { data } = api.useQuery(
    "get",
    "/models",
    { params: { query: { limit: 1000 } } },
    { refetchInterval: 30_000 },
  );
  return data?.items.filter((model) => model.template === name);
}

function ModeChoice({ value, onChange }: { value: Mode; onChange: (mode: Mode) => void }) {
  return (
    <Radio.Group aria-label="Mode" value={value} onChange={(mode) => onChange(mode as Mode)}>
      <Stack gap="xs">
        {Object.entries(MODES).map(([mode, { label, meaning }]) => (
          <Radio.Card key={mode} value={mode} className={classes.choice}>
            <Radio.Indicator size="xs" />
            <div>
              <Text size="sm" fw={600}>
                {label}
              </Text>
              <Text size="xs" c="dimmed">
                {meaning}
              </Text>
            </div>
          </Radio.Card>
        ))}
      </Stack>
    </Radio.Group>
  );
}

interface SaveDialogProps {
  editing: Editing;
  withMode: boolean;
  onClose: () => void;
}

/** Saves, changes the mode, or both, after saying what that will touch. */
export function SaveDialog({ editing, withMode, onClose }: SaveDialogProps) {
  const { stored, work, changed, faults } = editing;
  const [mode, setMode] = useState<Mode>(withMode && stored.mode === "draft" ? "test" : stored.mode);
  const [note, setNote] = useState("");
  const followers = useFollowers(stored.name);
  const selected = usePreview(selectionOf(work.document.devices)).data?.count;
  const devices = selected === undefined ? "its devices" : counted(selected, "device");
  const faulty = mode !== "draft" && faults.length > 0;
  const verb = mode === "draft" ? "Stop" : mode === "test" ? "Test" : "Run";
  const stays = mode === stored.mode;
  return (
    <FormDialog
      title={withMode ? "How should it run?" : "Save changes"}
      submit={
        stays && mode === "draft"
          ? "Save"
          : `${changed ? `Save and ${verb.toLowerCase()}` : verb} on ${devices}`
      }
      done={stays ? "Model saved." : mode === "draft" ? "Model stopped." : `The model is running in ${mode}.`}
      size="lg"
      disabled={faulty || (stays && !changed)}
      onSubmit={() =>
        changed
          ? editing.save({ mode: withMode ? mode : undefined, note })
          : http.PUT("/models/{name}/mode", {
              ...named(stored.name),
              body: { mode, version: stored.version },
            })
      }
      onClose={onClose}
    >
      {withMode && <ModeChoice value={mode} onChange={setMode} />}
      {changed && (
        <>
          <ChangeList before={workOf(stored)} after={work} />
          <TextInput
            label="Note"
            placeholder="Why, for the list of versions"
            data-autofocus={withMode ? undefined : true}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
        </>
      )}
      <Text size="sm" c="dimmed">
        {stored.mode !== "draft" &&
          (stays
            ? changed && "Blocks that you left alone keep their state. "
            : "Every device’s state is forgotten. ")}
        {changed &&
          !!followers?.length &&
          `This also changes ${counted(followers.length, "model")} made from it.`}
      </Text>
      <Problem
        error={
          faulty
            ? { message: `It cannot run with ${counted(faults.length, "problem")}. The diagram shows where.` }
            : null
        }
      />
    </FormDialog>
  );
}
