import random

from fleetward.storage.file_log import FileLog


def test_it_agrees_with_lists_through_appends_trims_and_reopening(tmp_path):
    rng, log = random.Random(1), FileLog(tmp_path / "log.db")
    written, trimmed = [[] for _ in range(8)], [0] * 8
    for _ in range(300):
        records = [(rng.randrange(3), rng.randbytes(5)) for _ in range(rng.choice([1, 8, 100]))]
        for (partition, record), offset in zip(records, log.append(records), strict=True):
            written[partition].append((len(written[partition]) + 1, record))
            assert offset == len(written[partition])
        partition = rng.randrange(3)
        if rng.random() < 0.3:
            through = max(0, len(written[partition]) - rng.choice([0, 1, 63, 64, 300]))
            log.trim(partition, through)
            trimmed[partition] = max(trimmed[partition], through)
        if rng.random() < 0.1:
            log.close()
            log = FileLog(tmp_path / "log.db")
        after = rng.randrange(len(written[partition]) + 1)
        assert log.read(partition, after, 1_000) == written[partition][max(after, trimmed[partition]) :][:200]
        assert log.heads() == list(map(len, written))
    log.close()


def test_a_partition_that_is_never_trimmed_does_not_keep_the_others_on_disk(tmp_path):
    log = FileLog(tmp_path / "log.db")
    log.append([(0, b"kept")])
    for _ in range(40):
        log.trim(1, log.append([(1, bytes(100_000))] * 5)[-1])
    assert log.read(0, 0, 100) == [(1, b"kept")]
    log.close()
    assert (tmp_path / "log.db").stat().st_size < 3_000_000
