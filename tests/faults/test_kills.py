from tests.faults.kills import Run


def test_kills_in_migration_sealing_compaction_and_backup_lose_and_double_nothing(tmp_path):
    with Run(tmp_path, seed=1) as run:
        for point in ("sealing", "compaction", "backup"):
            run.kill_at(point)
        run.check()
    assert run.kills.total() == 5 and all(run.ledger.counts().values())
