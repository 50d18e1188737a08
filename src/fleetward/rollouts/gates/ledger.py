"""What the looks so far have found. Saved after each, so a restart neither repeats nor skips one."""

from collections.abc import Set

import msgspec

from fleetward.rollouts.gates.betting import BETS

#: Stands among a device's concerns if it had not finished installing when the window began.
UNFINISHED = "unfinished"


class Tally(msgspec.Struct):
    """One test on one wave at one age. The figures that explain it are sums, so that looks add up."""

    gains: list[float] = msgspec.field(default_factory=lambda: [0.0] * BETS)
    judged: int = 0
    affected: int = 0
    others: int = 0
    others_affected: float = 0  # this and the sums below are weighted by `judged`
    before: float = 0
    change: float = 0
    others_change: float = 0
    deviations: float = 0


class Round(msgspec.Struct):
    """One wave at one age."""

    slot: int = -1  # the last that was looked at
    covered: int = 0  # devices in those slots
    #: The sampled devices, counted by the tests that could not call them well.
    concerns: list[tuple[list[str], int]] = []
    tallies: dict[str, Tally] = {}

    def count(self, tests: list[str], devices: int) -> None:
        earlier = sum(count for known, count in self.concerns if known == tests)
        self.concerns = [entry for entry in self.concerns if entry[0] != tests] + [(tests, earlier + devices)]

    def healthy(self, waived: Set[str]) -> int:
        well = sum(count for tests, count in self.concerns if waived >= set(tests))
        return well * self.covered // max(sum(count for _, count in self.concerns), 1)

    def worrying(self, test: str) -> int:
        return sum(count for tests, count in self.concerns if test in tests)


class Ledger(msgspec.Struct):
    rounds: dict[int, dict[int, Round]] = {}  # by wave, then age

    def round(self, wave: int, age: int) -> Round:
        return self.rounds.get(wave, {}).get(age) or Round()

    def tally(self, test: str, wave: int, age: int) -> Tally:
        return self.round(wave, age).tallies.get(test) or Tally()
