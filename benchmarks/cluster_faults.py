"""`python -m benchmarks.cluster_faults`: breaks each part of a busy cluster, and checks its ledger."""

import argparse
import random
import signal
import tempfile
import time
from pathlib import Path

from benchmarks.harness import publish
from tests.faults.cluster_run import ClusterRun

FAULTS = (
    "cut_off_a_node",
    "kill_the_coordinator",
    "pause_the_coordinator",
    "kill_another_node",
    "restart_nats",
    "kill_a_dask_worker",
    "fail_postgres_over",
)
METHOD = """
`python -m benchmarks.cluster_faults`. Three node processes with default leases run behind a load balancer,
on PostgreSQL with a synchronous standby, NATS, MinIO and two Dask workers, all on this one machine. A
paused or cut-off node stays so until the others have taken over. Work has resumed once every sender has
been served, a new rollout has begun, and a model has evaluated a new reading in each partition; after the
Dask worker's death, once its backtest is done. The times count from the fault, and include the engine's own
restart or promotion.

The senders were acknowledged {counts}. Each node then gave all of it back, with no alarm or execution
doubled, and no excluded device was offered the update. The model's {outputs:,} outputs and {alarms:,}
alarms, and the results of every backtest, equal those of a single node that was given the same readings.
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=FAULTS, help=", ".join(FAULTS))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--pause", type=float, default=0.15, help="seconds between a sender's steps")
    options, rng = parser.parse_args(), random.Random(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the engines are stopped too
    with tempfile.TemporaryDirectory() as folder, ClusterRun(Path(folder)) as run:
        with run.ledger.sending(options.pause):
            for fault in [*options.faults] * options.rounds:
                time.sleep(rng.uniform(0.5, 1.5))
                print(time.strftime("%X"), fault, flush=True)
                getattr(run, fault)()
                run.recover()
        outputs, alarms = run.check()
    counts = ", ".join(f"{count:,} {name}" for name, count in run.ledger.counts().items())
    rows = [(fault, ", ".join(f"{each:.1f}" for each in times)) for fault, times in run.resumed.items()]
    method = METHOD.format(counts=counts, outputs=outputs, alarms=alarms)
    publish("Faults in a cluster", method, ["Fault", "Seconds until work resumed"], rows)


if __name__ == "__main__":
    main()
