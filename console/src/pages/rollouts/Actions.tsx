import { ActionIcon, Button, Menu } from "@mantine/core";
import { Check, Ellipsis, Pause, Play, Undo2 } from "lucide-react";
import { useState } from "react";
import { http, useAction } from "@/api/client";
import { DIALOGS } from "./dialogs";
import { at, failedCount, isOver, type Rollout } from "./rollout";

export function Actions({ rollout }: { rollout: Rollout }) {
  const { name, status, halted, wave, counts } = rollout;
  // The dialog keeps the rollout as it was when it opened, so that what is confirmed is what was read.
  const [asked, setAsked] = useState<{ kind: keyof typeof DIALOGS; rollout: Rollout } | null>(null);
  const act = useAction((verb: "pause" | "resume") => http.POST(`/rollouts/{name}/${verb}`, at(name)));
  const approve = useAction(
    () => http.POST("/rollouts/{name}/approve", { ...at(name), body: { wave: wave?.index } }),
    { done: "Approved. The next wave opens." },
  );
  const ask = (kind: keyof typeof DIALOGS) => () => setAsked({ kind, rollout });
  const Dialog = asked && DIALOGS[asked.kind];
  const [open, undone] = [!isOver(rollout), !!rollout.rolled_back_by];
  return (
    <>
      {open && !halted && wave?.phase === "approval" && (
        <Button leftSection={<Check />} loading={approve.isPending} onClick={() => approve.mutate()}>
          Approve wave {wave.index + 1}
        </Button>
      )}
      {status === "running" && (
        <Button
          variant="default"
          leftSection={<Pause />}
          loading={act.isPending}
          onClick={() => act.mutate("pause")}
        >
          Pause
        </Button>
      )}
      {status === "paused" && !halted && (
        <Button leftSection={<Play />} loading={act.isPending} onClick={() => act.mutate("resume")}>
          Resume
        </Button>
      )}
      {rollout.plan.artifact &&
        !undone &&
        counts.succeeded + counts.in_progress + failedCount(rollout) > 0 && (
          <Button variant={halted ? "filled" : "default"} leftSection={<Undo2 />} onClick={ask("rollBack")}>
            Roll back
          </Button>
        )}
      <Menu>
        <Menu.Target>
          <ActionIcon variant="default" size={36} aria-label="More actions">
            <Ellipsis />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          {failedCount(rollout) > 0 && <Menu.Item onClick={ask("retry")}>Retry the failed</Menu.Item>}
          {open && <Menu.Item onClick={ask("limits")}>Change limits</Menu.Item>}
          {open && rollout.selection && (
            <Menu.Item onClick={ask("names")}>Include or exclude devices</Menu.Item>
          )}
          {open && wave && !undone && (
            <Menu.Item onClick={ask("force")}>
              {rollout.plan.gates ? "Override the gates" : "End this wave now"}
            </Menu.Item>
          )}
          {open ? (
            <Menu.Item color="red" onClick={ask("cancel")}>
              Cancel the rollout
            </Menu.Item>
          ) : (
            <Menu.Item color="red" onClick={ask("remove")}>
              Delete
            </Menu.Item>
          )}
        </Menu.Dropdown>
      </Menu>
      {Dialog && <Dialog rollout={asked.rollout} onClose={() => setAsked(null)} />}
    </>
  );
}
