"""The short form of `benchmarks.cluster_faults`."""

from tests.faults.cluster_run import ClusterRun


def test_a_cluster_that_loses_its_coordinator_its_bus_and_its_primary_loses_and_doubles_nothing(tmp_path):
    with ClusterRun(tmp_path, dask=False) as run:
        with run.ledger.sending(pause=0.4):
            run.pause_the_coordinator()
            run.recover()
            run.restart_nats()
            run.fail_postgres_over()
        outputs, _ = run.check()
    assert outputs == 16 * run.ledger.fans.acknowledged
