"""The log in PostgreSQL: in one database, or with its partitions spread over several."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

from fleetward.errors import Conflict, Unavailable
from fleetward.storage.log import PARTITIONS, Records
from fleetward.storage.postgres import Statements
from fleetward.times import MINUTE

#: A position has the partition in its high bits, and the offset in the low ones.
_SHIFT = 48
_ROWS_IN_A_READ = 4096
_SETUP = f"""
DO $$ BEGIN
  PERFORM pg_advisory_xact_lock({0x466C6F67});
  IF to_regclass('log_turn') IS NULL THEN
    CREATE TABLE IF NOT EXISTS log_records (position bigint PRIMARY KEY, record bytea NOT NULL);
    CREATE TABLE IF NOT EXISTS log_heads (partition integer PRIMARY KEY, head bigint NOT NULL);
    CREATE TABLE log_turn (arrival bigint NOT NULL, place text);
    CREATE TABLE log_expelled (session text PRIMARY KEY);
    -- Records last for minutes, and compressing them takes longer than writing them.
    ALTER TABLE log_records ALTER record SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);
    INSERT INTO log_heads SELECT generate_series(0, {PARTITIONS - 1}), 0 ON CONFLICT DO NOTHING;
    INSERT INTO log_turn VALUES (0, NULL);
  END IF;
END $$
"""
# Appends take turns on the row of log_turn, so they commit in the order of their offsets and arrivals.
# The CASE is `times.not_before`.
_APPEND = f"""
WITH turn AS (
  UPDATE log_turn SET arrival = CASE
    WHEN %(now)s::bigint IS NULL OR arrival BETWEEN %(now)s AND %(now)s + {MINUTE} THEN arrival
    ELSE %(now)s END
  WHERE NOT EXISTS (SELECT FROM log_expelled WHERE session = current_setting('application_name'))
  RETURNING arrival
), moved AS (
  UPDATE log_heads SET head = head + (%(counts)s::int[])[partition + 1]
  WHERE (%(counts)s::int[])[partition + 1] > 0 AND EXISTS (SELECT FROM turn)
  RETURNING partition, head - (%(counts)s::int[])[partition + 1] AS before
), stamp AS (
  SELECT string_agg(substr(int8send(arrival), byte, 1), ''::bytea ORDER BY byte DESC) AS little_endian
  FROM turn, generate_series(1, 8) byte
), written AS (
  INSERT INTO log_records
  SELECT (partition::bigint << {_SHIFT}) + before + nth,
         CASE WHEN %(now)s IS NULL THEN record ELSE overlay(record PLACING little_endian FROM 1) END
  FROM unnest(%(partitions)s::int[], %(nths)s::int[], %(starts)s::int[], %(sizes)s::int[])
    AS new (partition, nth, start, size)
  JOIN moved USING (partition), stamp, substr(%(records)b, start + 1, size) record
)
SELECT partition, before, arrival FROM moved, turn
"""
_READ = f"""
SELECT position, record FROM (
  SELECT position, record, sum(octet_length(record)) OVER (ORDER BY position) - octet_length(record) AS before
  FROM log_records WHERE position BETWEEN %(first)s::bigint AND %(last)s::bigint
  ORDER BY position LIMIT {_ROWS_IN_A_READ}
) sized WHERE before < %(size)s::bigint ORDER BY position
"""
_EXPEL = "INSERT INTO log_expelled VALUES (%(session)s) ON CONFLICT DO NOTHING"


class PostgresLog:
    def __init__(self, addresses: Sequence[str], session: str = "fleetward") -> None:
        if len(addresses) > PARTITIONS:
            raise Conflict(f"the log has {PARTITIONS} partitions, so it can use no more databases than that")
        self._databases = [Statements(address, session) for address in addresses]
        self._pool = ThreadPoolExecutor(len(addresses), "log-database")
        for number, database in enumerate(self._databases, 1):
            place = f"{number} of {len(addresses)}"
            database.run(_SETUP)
            [(found,)] = database.run(
                "UPDATE log_turn SET place = coalesce(place, %(place)s) RETURNING place", {"place": place}
            )
            if found != place:
                self.close()
                raise Conflict(f"log database {place} was {found} before; give --log as it was, in order")

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        return [offset for offset, _ in self.append_stamped(records, None)]

    def append_stamped(self, records: Sequence[tuple[int, bytes]], now: int | None) -> list[tuple[int, int]]:
        """Each record's offset and arrival, which also replaces its first eight bytes.

        The arrival is `now`, or that of the record before if another node's clock is a little ahead.
        """
        counts, nths = [0] * PARTITIONS, []
        for partition, _ in records:
            counts[partition] += 1
            nths.append(counts[partition])

        def write(database: Statements) -> list[tuple[int, int, int]]:
            mine = [at for at, (partition, _) in enumerate(records) if self._home(partition) is database]
            sizes = [len(records[at][1]) for at in mine]
            parameters = {
                "now": now,
                "counts": _array(count * (self._home(at) is database) for at, count in enumerate(counts)),
                "partitions": _array(records[at][0] for at in mine),
                "nths": _array(nths[at] for at in mine),
                "starts": _array(accumulate(sizes[:-1], initial=0)),
                "sizes": _array(sizes),
                "records": b"".join(records[at][1] for at in mine),
            }
            if not (moved := database.run(_APPEND, parameters)):
                raise Unavailable("this node has been expelled from its cluster")
            return moved

        homes = list({self._home(partition) for partition, _ in records})
        answers = self._pool.map(write, homes) if len(homes) > 1 else map(write, homes)
        found = {partition: (before, arrival) for moved in answers for partition, before, arrival in moved}
        return [(found[at][0] + nth, found[at][1]) for (at, _), nth in zip(records, nths, strict=True)]

    def read(self, partition: int, after: int, size: int) -> Records:
        base = partition << _SHIFT
        bounds = {"first": base + after + 1, "last": base + (1 << _SHIFT) - 1, "size": size}
        return [(position - base, record) for position, record in self._home(partition).run(_READ, bounds)]

    def heads(self) -> list[int]:
        found = {each: dict(each.run("SELECT partition, head FROM log_heads")) for each in self._databases}
        return [found[self._home(partition)][partition] for partition in range(PARTITIONS)]

    def trim(self, partition: int, through: int) -> None:
        bounds = {"first": partition << _SHIFT, "last": (partition << _SHIFT) + through}
        self._home(partition).run(
            "DELETE FROM log_records WHERE position BETWEEN %(first)s::bigint AND %(last)s::bigint", bounds
        )

    def start_after(self, heads: Sequence[int]) -> None:
        for at, head in enumerate(heads):
            self._home(at).run(
                "UPDATE log_heads SET head = %(head)s WHERE partition = %(at)s", {"head": head, "at": at}
            )

    def expel(self, session: str) -> None:
        """Refuses all further appends by the connections of that name."""
        for database in self._databases:
            database.run(_EXPEL, {"session": session})
            database.disconnect(session)

    def close(self) -> None:
        self._pool.shutdown()
        for database in self._databases:
            database.close()

    def _home(self, partition: int) -> Statements:
        return self._databases[partition % len(self._databases)]


def _array(numbers: Iterable[int]) -> str:
    """The driver takes longer over a short list than the database over the whole append."""
    return "{" + ",".join(map(str, numbers)) + "}"
