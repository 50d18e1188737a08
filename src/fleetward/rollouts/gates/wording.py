"""Findings in plain words."""

from fleetward.rollouts.gates.ledger import Tally
from fleetward.rollouts.values import counted
from fleetward.times import format_duration

_SYMPTOMS = {
    "silence": "went silent",
    "reconnects": "kept reconnecting",
    "alarms": "raised new alarms",
}


def failures(failed: int, started: int, tolerated: float) -> str:
    if not started:
        return "No device has started the update"
    tried = counted(started, "device")
    return f"The install failed on {failed:,} of {tried}; {_percent(tolerated)} is tolerated"


def symptom(kind: str, tally: Tally, within: int) -> str:
    if not tally.judged:
        return "No updated device can be judged yet"
    text = f"{tally.affected:,} of {counted(tally.judged, 'updated device')} {_SYMPTOMS[kind]}"
    text += f" within {format_duration(within)}"
    if not tally.others:
        return f"{text}, with no other device to compare"
    share = _percent(tally.others_affected / tally.judged)
    return f"{text}, against {share} of {counted(tally.others, 'other device')}"


def change(metric: str, tally: Tally, within: int) -> str:
    if not tally.judged:
        return f"No updated device has readings of {metric} from both before and after the update yet"
    before, moved = tally.before / tally.judged, tally.change / tally.judged
    text = (
        f"{metric} {_moved(moved)} on {counted(tally.judged, 'updated device')}"
        f" within {format_duration(within)} (from {_number(before)} to {_number(before + moved)})"
    )
    if not tally.others:
        return f"{text}, with no other device to compare"
    deviations = _number(abs(tally.deviations) / tally.judged, 2)
    return (
        f"{text}, while on {counted(tally.others, 'other device')}"
        f" it {_moved(tally.others_change / tally.judged)}:"
        f" a difference of {deviations} times a device's usual variation"
    )


def _moved(amount: float) -> str:
    return f"{'rose' if amount > 0 else 'fell'} by {_number(abs(amount))}" if amount else "did not change"


def _number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _percent(share: float) -> str:
    return f"{_number(100 * share, 2)}%"
