"""What the looks so far have found. Saved after each, so a restart neither repeats nor skips one."""

import msgspec

from fleetward.rollouts.gates.betting import BETS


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
    sampled: int = 0
    installed: int = 0
    healthy: int = 0
    concerns: dict[str, int] = {}  # by test: the devices that it could not call healthy
    tallies: dict[str, Tally] = {}


class Ledger(msgspec.Struct):
    rounds: dict[int, dict[int, Round]] = {}  # by wave, then age
    #: Tests that an operator has overridden. They are still shown, but stop nothing.
    waived: list[str] = []

    def round(self, wave: int, age: int) -> Round:
        return self.rounds.get(wave, {}).get(age) or Round()

    def tally(self, test: str, wave: int, age: int) -> Tally:
        return self.round(wave, age).tallies.get(test) or Tally()
