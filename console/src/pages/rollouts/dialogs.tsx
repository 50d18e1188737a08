import { Checkbox, Select, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, http } from "@/api/client";
import { href } from "@/components/address";
import { FormDialog } from "@/components/FormDialog";
import { counted, sentence } from "@/format/words";
import { NamesField } from "@/selection/NamesField";
import type { Names } from "@/selection/selection";
import { numberIn } from "./form";
import { artifactName, at, failedCount, type Rollout } from "./rollout";

interface Props {
  rollout: Rollout;
  onClose: () => void;
}

function RollBack({ rollout, onClose }: Props) {
  const [fallback, setFallback] = useState<string | null>(null);
  const artifacts = api
    .useQuery("get", "/artifacts")
    .data?.filter((each) => each.sha256 !== rollout.plan.artifact);
  const [, navigate] = useLocation();
  const { succeeded, in_progress, failed, timed_out } = rollout.counts;
  async function submit() {
    const undoing = await body(
      http.POST("/rollouts/{name}/roll-back", { ...at(rollout.name), body: { fallback } }),
    );
    navigate(href.rollout(undoing.name));
  }
  return (
    <FormDialog
      title={`Roll back ${rollout.name}?`}
      submit={`Roll back up to ${counted(succeeded + in_progress + failed + timed_out, "device")}`}
      danger
      onSubmit={submit}
      onClose={onClose}
    >
      <Text size="sm">
        This rollout stops for good. Each device that began it goes back to the release that it had before.
      </Text>
      <Select
        label="Where that release is unknown"
        placeholder="Let the device undo it"
        clearable
        data={artifacts?.map((each) => ({ value: each.sha256, label: artifactName(each) }))}
        value={fallback}
        onChange={setFallback}
      />
    </FormDialog>
  );
}

function Cancel({ rollout: { name, counts, waiting }, onClose }: Props) {
  const [force, setForce] = useState(false);
  const [reason, setReason] = useState("");
  return (
    <FormDialog
      title={`Cancel ${name}?`}
      submit={`Cancel for ${counted(waiting + counts.queued + (force ? counts.in_progress : 0), "device")}`}
      danger
      onClose={onClose}
      onSubmit={() =>
        http.POST("/rollouts/{name}/cancel", { ...at(name), body: { force, reason: reason || null } })
      }
    >
      <Text size="sm">Devices that have the update keep it. A canceled rollout cannot be resumed.</Text>
      <TextInput
        label="Reason"
        placeholder="Optional"
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
      {counts.in_progress > 0 && (
        <Checkbox
          label={`Also stop ${counted(counts.in_progress, "update")} in progress`}
          checked={force}
          onChange={(event) => setForce(event.target.checked)}
        />
      )}
    </FormDialog>
  );
}

function Force({ rollout: { name, plan, wave, halted }, onClose }: Props) {
  const [reason, setReason] = useState("");
  const submit = () =>
    plan.gates
      ? http.POST("/rollouts/{name}/gates/override", { ...at(name), body: { reason } })
      : http.POST("/rollouts/{name}/advance", { ...at(name), body: { wave: wave?.index } });
  return (
    <FormDialog
      title={plan.gates ? "Override the gates?" : "End this wave now?"}
      submit="Go on"
      danger
      disabled={!!plan.gates && !reason.trim()}
      onSubmit={submit}
      onClose={onClose}
    >
      <Text size="sm">
        {halted
          ? "The rollout goes on, and the gates that failed no longer stop it."
          : "The rollout goes on without waiting for this wave."}
      </Text>
      {plan.gates && (
        <TextInput
          label="Reason"
          description="It is kept in the rollout's history."
          data-autofocus
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      )}
    </FormDialog>
  );
}

function Limits({ rollout: { name, plan, version }, onClose }: Props) {
  const [rate, setRate] = useState(String(plan.rate.per_minute ?? ""));
  const [most, setMost] = useState(String(plan.max_in_progress ?? ""));
  return (
    <FormDialog
      title="Change limits"
      submit="Save"
      onClose={onClose}
      onSubmit={() =>
        http.PATCH("/rollouts/{name}", {
          ...at(name),
          body: {
            version,
            rate: { ...plan.rate, per_minute: numberIn(rate) },
            max_in_progress: numberIn(most),
          },
        })
      }
    >
      <TextInput
        label="Devices per minute"
        placeholder="No limit"
        value={rate}
        onChange={(event) => setRate(event.target.value)}
      />
      <TextInput
        label="Devices updating at once"
        placeholder="No limit"
        value={most}
        onChange={(event) => setMost(event.target.value)}
      />
    </FormDialog>
  );
}

function MoreNames({ rollout: { name }, onClose }: Props) {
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
      submit="Apply"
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

function Retry({ rollout, onClose }: Props) {
  return (
    <FormDialog
      title="Retry the failed?"
      submit={`Retry on ${counted(failedCount(rollout), "device")}`}
      onSubmit={() => http.POST("/rollouts/{name}/retry", at(rollout.name))}
      onClose={onClose}
    >
      Devices that failed, rejected it or timed out get the update again.
    </FormDialog>
  );
}

function Remove({ rollout: { name, total }, onClose }: Props) {
  const [, navigate] = useLocation();
  return (
    <FormDialog
      title={`Delete ${name}?`}
      submit="Delete rollout"
      danger
      onSubmit={() => http.DELETE("/rollouts/{name}", at(name)).then(() => navigate("/rollouts"))}
      onClose={onClose}
    >
      This deletes its record for {counted(total, "device")}. The devices keep what they run.
    </FormDialog>
  );
}

export const DIALOGS = {
  rollBack: RollBack,
  cancel: Cancel,
  force: Force,
  limits: Limits,
  names: MoreNames,
  retry: Retry,
  remove: Remove,
};
