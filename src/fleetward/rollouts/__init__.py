"""Rollouts and their executions: who gets an update, when, and what came of it.

`plan` is what an operator asks for, and `states` what can happen to it. `desk` answers devices, `control`
operators and `checkpoints` gates; `upkeep` does what is due by the clock. All change executions through
`executions`, and all ask `targets` who is eligible.
"""

from fleetward.rollouts.attendance import EVERYONE
from fleetward.rollouts.notices import Notice
from fleetward.rollouts.plan import (
    DOCUMENT_SIZE,
    Abort,
    Growth,
    Name,
    NewRollout,
    Note,
    Plan,
    PlanChange,
    Rate,
    Schedule,
    Template,
    Wave,
)
from fleetward.rollouts.service import Rollouts
from fleetward.rollouts.states import PENDING, UNFINISHED, RolloutStatus, Status
from fleetward.rollouts.values import (
    Counts,
    Execution,
    Failure,
    Happening,
    Outcome,
    Outlook,
    Progress,
    Refused,
    Report,
    Rollout,
    StaleReport,
    Timeline,
)
from fleetward.rollouts.windows import Window

__all__ = [
    "DOCUMENT_SIZE",
    "EVERYONE",
    "PENDING",
    "UNFINISHED",
    "Abort",
    "Counts",
    "Execution",
    "Failure",
    "Growth",
    "Happening",
    "Name",
    "NewRollout",
    "Note",
    "Notice",
    "Outcome",
    "Outlook",
    "Plan",
    "PlanChange",
    "Progress",
    "Rate",
    "Refused",
    "Report",
    "Rollout",
    "RolloutStatus",
    "Rollouts",
    "Schedule",
    "StaleReport",
    "Status",
    "Template",
    "Timeline",
    "Wave",
    "Window",
]
