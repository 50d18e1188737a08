"""Judges the health of updated devices, and passes, holds or halts their rollout.

The method is free of I/O: `looks` says when, `signals` scores devices, `betting` tests the scores,
`inspection` adds them to the `ledger`, and `judgement` gives the verdict. `service` runs it in the server.
"""

from fleetward.rollouts.gates.service import Gates
from fleetward.rollouts.gates.verdicts import Comparison, GateReport
from fleetward.rollouts.gates.watched import Watched, WatchedEdit

__all__ = ["Comparison", "GateReport", "Gates", "Watched", "WatchedEdit"]
