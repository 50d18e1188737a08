import { TextInput } from "@mantine/core";
import { useState } from "react";
import { body, hasCode, http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { counted, sentence } from "@/format/words";
import { NamesField } from "@/selection/NamesField";
import type { Names } from "@/selection/selection";
import { LimitFields, limitsOf } from "../LimitFields";
import type { Plan } from "../plan";
import { at, type DialogProps } from "../rollout";

export function Limits({ rollout: { name, plan: stored, version }, onClose }: DialogProps) {
  const [changes, setChanges] = useState<Plan>({});
  const plan = { ...stored, ...changes };
  async function save() {
    const changed = Object.fromEntries(
      Object.entries({ ...limitsOf(plan), description: plan.description }).filter(
        ([field]) => field in changes,
      ),
    );
    await http.PATCH("/rollouts/{name}", { ...at(name), body: { ...changed, version } }).catch((error) => {
      throw hasCode(error, "version_conflict")
        ? new Error("The rollout has changed since you opened this form. Close it, and look again.")
        : error;
    });
  }
  return (
    <FormDialog
      title="Limits and schedule"
      submit="Save"
      size="lg"
      done="The limits are changed."
      disabled={!Object.keys(changes).length}
      onSubmit={save}
      onClose={onClose}
    >
      <TextInput
        label="Description"
        placeholder="Optional"
        value={plan.description}
        onChange={(event) => setChanges({ ...changes, description: event.target.value })}
      />
      <LimitFields plan={plan} change={(part) => setChanges({ ...changes, ...part })} />
    </FormDialog>
  );
}

export function MoreNames({ rollout: { name }, onClose }: DialogProps) {
  const [include, setInclude] = useState<Names | null>(null);
  const [exclude, setExclude] = useState<Names | null>(null);
  async function submit() {
    // Exclusions go first, so that a name in both fields never gets the update.
    const after =
      exclude?.names &&
      (await body(http.POST("/rollouts/{name}/exclude", { ...at(name), body: { devices: exclude.names } })));
    if (after?.doubtful)
      throw new Error(`The names are excluded, but check them. ${after.warnings.map(sentence).join(" ")}`);
    if (include?.names)
      await http.POST("/rollouts/{name}/include", { ...at(name), body: { devices: include.names } });
  }
  return (
    <FormDialog
      title="Include or exclude devices"
      submit={
        [
          exclude?.names && `Exclude ${counted(exclude.names.length, "name")}`,
          include?.names && `Include ${counted(include.names.length, "name")}`,
        ]
          .filter(Boolean)
          .join(", ") || "Apply"
      }
      size="lg"
      done="The rollout's devices are changed."
      disabled={!include && !exclude}
      onSubmit={submit}
      onClose={onClose}
    >
      <NamesField verb="Include" withoutLists value={include} onChange={setInclude} />
      <NamesField verb="Exclude" withoutLists value={exclude} onChange={setExclude} />
    </FormDialog>
  );
}
