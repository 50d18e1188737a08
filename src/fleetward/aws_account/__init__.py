"""Works on a user's own AWS IoT account: rapid rollouts, demo things, and copying it into a server.

All that a rollout must remember is kept in the account, so any machine can resume or clean up.
Calls go through `Account`, and waits through the event loop, whose clock a simulation can replace.
"""

from fleetward.aws_account.account import Account
from fleetward.aws_account.cleanup import clean_up
from fleetward.aws_account.connection import Connection
from fleetward.aws_account.estimate import estimate
from fleetward.aws_account.importer import Importer
from fleetward.aws_account.ledger import Ledger
from fleetward.aws_account.plan import Plan, artifact_link
from fleetward.aws_account.quotas import read_quotas
from fleetward.aws_account.rollout import Rollout
from fleetward.aws_account.seeds import create_seeds, delete_seeds, find_seeds
from fleetward.aws_account.status import rollout_names, status

__all__ = [
    "Account",
    "Connection",
    "Importer",
    "Ledger",
    "Plan",
    "Rollout",
    "artifact_link",
    "clean_up",
    "create_seeds",
    "delete_seeds",
    "estimate",
    "find_seeds",
    "read_quotas",
    "rollout_names",
    "status",
]
