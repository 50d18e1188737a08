import type { Schemas } from "@/api/client";

export type Rollout = Schemas["Progress"];

export interface DialogProps {
  rollout: Rollout;
  onClose: () => void;
}

export const REFRESH_MS = 2000;

export const at = (name: string) => ({ params: { path: { name } } });
export const failedCount = ({ counts }: Rollout) => counts.failed + counts.rejected + counts.timed_out;
export const isOver = ({ status }: Rollout) =>
  status === "completed" || status === "canceled" || status === "deleting";
export const needsApproval = (rollout: Rollout) =>
  rollout.wave?.phase === "approval" && !rollout.halted && !rollout.rolled_back_by && !isOver(rollout);
export const artifactName = (artifact: Schemas["Artifact"]) =>
  artifact.version ? `${artifact.part} ${artifact.version} (${artifact.filename})` : artifact.filename;
