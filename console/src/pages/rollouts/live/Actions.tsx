import { Button, Menu } from "@mantine/core";
import { Check, Pause, Play, Undo2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { http, useAction } from "@/api/client";
import { MoreActions } from "@/components/menus";
import { at, failedCount, isOver, needsApproval, type Rollout } from "../rollout";
import { DIALOGS } from "./dialogs";

export function Actions({ rollout }: { rollout: Rollout }) {
  const { name, status, halted, wave, counts, plan } = rollout;
  // The dialog keeps the rollout as it was when it opened, so that what is confirmed is what was read.
  const [asked, setAsked] = useState<{ kind: keyof typeof DIALOGS; rollout: Rollout } | null>(null);
  const resume = useAction(() => http.POST("/rollouts/{name}/resume", at(name)));
  const ask = (kind: keyof typeof DIALOGS) => () => setAsked({ kind, rollout });
  const Dialog = asked && DIALOGS[asked.kind];
  const [open, undone] = [!isOver(rollout), !!rollout.rolled_back_by];
  const canGoOn = open && !undone;
  const mayHaveIt =
    counts.succeeded + counts.in_progress + counts.timed_out + (rollout.forced ? counts.canceled : 0);
  if (status === "deleting") return null;
  return (
    <>
      {needsApproval(rollout) && (
        <Button leftSection={<Check />} onClick={ask("approve")}>
          Approve wave {(wave?.index ?? 0) + 1}
        </Button>
      )}
      {open && status !== "paused" && (
        <Button variant="default" leftSection={<Pause />} onClick={ask("pause")}>
          Pause
        </Button>
      )}
      {status === "paused" && !halted && !undone && (
        <Button leftSection={<Play />} loading={resume.isPending} onClick={() => resume.mutate()}>
          Resume
        </Button>
      )}
      {plan.artifact && !undone && !rollout.rolls_back && mayHaveIt > 0 && (
        <Button variant={halted ? "filled" : "default"} leftSection={<Undo2 />} onClick={ask("rollBack")}>
          Roll back
        </Button>
      )}
      <MoreActions>
        {failedCount(rollout) > 0 && !undone && status !== "canceled" && (
          <Menu.Item onClick={ask("retry")}>Retry the failed</Menu.Item>
        )}
        {canGoOn && <Menu.Item onClick={ask("limits")}>Change limits and schedule</Menu.Item>}
        {canGoOn && rollout.selection && (
          <Menu.Item onClick={ask("names")}>Include or exclude devices</Menu.Item>
        )}
        {canGoOn && wave && !needsApproval(rollout) && (
          <Menu.Item onClick={ask("force")}>
            {plan.gates ? "Override the gates" : "End this wave now"}
          </Menu.Item>
        )}
        {rollout.selection && (
          <Menu.Item component={Link} href={`/rollouts/new?like=${name}`}>
            New rollout like this
          </Menu.Item>
        )}
        {open && (
          <Menu.Item color="red" onClick={ask("cancel")}>
            Cancel the rollout
          </Menu.Item>
        )}
        <Menu.Item color="red" onClick={ask("remove")}>
          Delete
        </Menu.Item>
      </MoreActions>
      {Dialog && <Dialog rollout={asked.rollout} onClose={() => setAsked(null)} />}
    </>
  );
}
