import { Checkbox, Select, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, http } from "@/api/client";
import { href } from "@/components/address";
import { FormDialog } from "@/components/FormDialog";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { artifactName, at, type DialogProps, failedCount, isOver, type Rollout } from "../rollout";
import { Limits, MoreNames } from "./changeDialogs";

function RollBack({ rollout, onClose }: DialogProps) {
  const [fallback, setFallback] = useState<string | null>(null);
  const artifacts = api
    .useQuery("get", "/artifacts")
    .data?.filter((each) => each.sha256 !== rollout.plan.artifact);
  const [, navigate] = useLocation();
  const { succeeded, in_progress, timed_out, canceled } = rollout.counts;
  async function submit() {
    const undoing = await body(
      http.POST("/rollouts/{name}/roll-back", { ...at(rollout.name), body: { fallback } }),
    );
    navigate(href.rollout(undoing.name));
  }
  return (
    <FormDialog
      title={`Roll back ${rollout.name}?`}
      submit={`Roll back ${counted(succeeded + in_progress + timed_out, "device")}`}
      danger
      onSubmit={submit}
      onClose={onClose}
    >
      <Text size="sm">
        This rollout stops for good. Each device that has it, or may have, goes back to the release that it
        had before.
        {canceled > 0 && " So does any whose update was canceled after it had begun."}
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

function Cancel({ rollout: { name, counts, waiting }, onClose }: DialogProps) {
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

function Pause({ rollout: { name, counts }, onClose }: DialogProps) {
  const [reason, setReason] = useState("");
  return (
    <FormDialog
      title={`Pause ${name}?`}
      submit="Pause"
      onSubmit={() => http.POST("/rollouts/{name}/pause", { ...at(name), body: { reason: reason || null } })}
      onClose={onClose}
    >
      <Text size="sm">
        No more devices start it.
        {counts.in_progress > 0 && ` ${counted(counts.in_progress, "update")} in progress will go on.`}
      </Text>
      <TextInput
        label="Reason"
        placeholder="Optional"
        data-autofocus
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
    </FormDialog>
  );
}

const nextWave = ({ waves, wave }: Rollout) => waves[(wave?.index ?? 0) + 1];

function Approve({ rollout, onClose }: DialogProps) {
  const [index, next] = [rollout.wave?.index ?? 0, nextWave(rollout)];
  return (
    <FormDialog
      title={`Approve wave ${index + 1}?`}
      submit={next ? `Release to ${counted(next.size, "more device")}` : "Approve"}
      onSubmit={() => http.POST("/rollouts/{name}/approve", { ...at(rollout.name), body: { wave: index } })}
      onClose={onClose}
    >
      It succeeded on {counted(rollout.counts.succeeded, "device")} so far, and failed on{" "}
      {formatNumber(failedCount(rollout))}.
    </FormDialog>
  );
}

function Force({ rollout, onClose }: DialogProps) {
  const { name, plan, wave, halted, waiting } = rollout;
  const reach = halted ? waiting : nextWave(rollout)?.size;
  const [reason, setReason] = useState("");
  const submit = () =>
    plan.gates
      ? http.POST("/rollouts/{name}/gates/override", {
          ...at(name),
          body: { reason, wave: wave?.index, halted },
        })
      : http.POST("/rollouts/{name}/advance", { ...at(name), body: { wave: wave?.index } });
  return (
    <FormDialog
      title={plan.gates ? "Override the gates?" : "End this wave now?"}
      submit={reach ? `Go on to ${counted(reach, "more device")}` : "Go on"}
      danger
      disabled={!!plan.gates && !reason.trim()}
      onSubmit={submit}
      onClose={onClose}
    >
      <Text size="sm">
        {halted
          ? "The rollout goes on, and the gates that failed no longer stop it."
          : "This wave ends without further waiting. Later waves go as planned."}
      </Text>
      {plan.gates && (
        <TextInput
          label="Why it is safe to go on"
          description="It is kept with your name."
          data-autofocus
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      )}
    </FormDialog>
  );
}

function Retry({ rollout, onClose }: DialogProps) {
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

function Remove({ rollout, onClose }: DialogProps) {
  const { name, total, counts, waiting } = rollout;
  const force = !isOver(rollout);
  const [, navigate] = useLocation();
  return (
    <FormDialog
      title={`Delete ${name}?`}
      submit={`Delete for ${counted(total, "device")}`}
      danger
      onSubmit={() =>
        http
          .DELETE("/rollouts/{name}", { params: { path: { name }, query: { force } } })
          .then(() => navigate("/rollouts"))
      }
      onClose={onClose}
    >
      Its record is deleted, and it can no longer be rolled back. Devices keep what they run.
      {force &&
        ` It has not ended: ${counted(waiting + counts.queued + counts.in_progress, "update")} will be dropped.`}
    </FormDialog>
  );
}

export const DIALOGS = {
  rollBack: RollBack,
  pause: Pause,
  approve: Approve,
  cancel: Cancel,
  force: Force,
  limits: Limits,
  names: MoreNames,
  retry: Retry,
  remove: Remove,
};
