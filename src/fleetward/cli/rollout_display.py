"""Rollouts as people read them."""

import sys
from collections.abc import Iterable
from typing import Any

from fleetward import times
from fleetward.cli.terminal import counted, plain, print_record, print_table, say

Json = dict[str, Any]

SOME_FAILED, STOPPED, STILL_GOING = 3, 4, 5


def exit_code(rollout: Json) -> int:
    from fleetward.client.rollouts import has_settled

    if not has_settled(rollout):
        return STILL_GOING
    if rollout["status"] in ("paused", "canceled", "deleting"):
        return STOPPED
    return (
        SOME_FAILED if any(rollout["counts"][status] for status in ("failed", "rejected", "timed_out")) else 0
    )


def counts(rollout: Json) -> str:
    numbers = {"waiting": rollout.get("waiting"), **rollout["counts"]}
    return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in numbers.items() if count)


def row(rollout: Json) -> Json:
    """Its status is the one that the console shows."""
    word = (
        "rolled back" if rollout["rolled_back_by"] else "halted" if rollout["halted"] else rollout["status"]
    )
    return rollout | {"status": word, "devices": counts(rollout)}


def status(rollout: Json) -> str:
    text: str = "halted" if rollout["halted"] else rollout["status"]
    if rollout["reason"]:
        return f"{text}: {rollout['reason']}"
    if rollout["opens_at"]:
        return f"{text}, opens at {rollout['opens_at']}"
    if text == "running" and (wave := rollout["wave"]) and wave["waiting_for"]:
        return f"wave {wave['index'] + 1} of {len(rollout['waves'])} waits for {wave['waiting_for']}"
    return text


def summary(rollout: Json) -> str:
    return f"{rollout['name']}: {status(rollout)} ({counts(rollout) or 'no devices yet'})"


def show(rollout: Json) -> None:
    plan = rollout["plan"]
    print_record(
        {
            "name": rollout["name"],
            "description": plan["description"] or None,
            "status": status(rollout),
            "kind": "continuous" if plan["continuous"] else "snapshot",
            "takes off" if rollout["rolls_back"] else "artifact": rollout["artifact_label"],
            "document": plan["document"],
            "done": f"{rollout['done']:,} of {rollout['total']:,}",
            "devices": counts(rollout) or None,
            "rate": rollout["rate_per_minute"] and f"{rollout['rate_per_minute']:,g} a minute",
            **{
                key: rollout[key]
                for key in ("rolls_back", "rolled_back_by", "created_at", "estimated_end", "finished_at")
            },
        }
    )
    if rollout["waves"]:
        say("")
        rows = ({**wave, "wave": wave["index"] + 1, "devices": counts(wave)} for wave in rollout["waves"])
        print_table(rows, ["wave", "size", "phase", "devices"])


def show_preview(preview: Json) -> None:
    selection, plan = preview["selection"], preview["plan"]
    waves = (
        f"{size:,} (soak {times.format_duration(round(wave['soak'] * times.SECOND))})"
        for size, wave in zip(preview["waves"], plan["waves"], strict=True)
    )
    print_record(
        {
            "would reach": counted(preview["count"], "device")
            + (", and any that match later" if plan["continuous"] else ""),
            "such as": ", ".join(preview["sample"]) or None,
            "excluded": f"{selection['excluded']:,}",
            "of another type": preview["unfit"] or None,
            "waves": ", ".join(waves) or None,
            "gates": "on" if plan["gates"] else None,
            "at least": (
                preview["duration"] and times.format_duration(round(preview["duration"]) * times.SECOND)
            )
            or None,
        }
    )


def follow(updates: Iterable[Json]) -> Json:
    """Draws a bar on a terminal, or elsewhere prints a line for each twentieth. Returns the last update."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    from fleetward.client.rollouts import has_settled

    live, said = sys.stdout.isatty(), None
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, transient=True)
    task = bar.add_task("")
    try:
        if live:
            bar.start()
        for rollout in updates:
            bar.update(
                task, total=rollout["total"], completed=rollout["done"], description=plain(summary(rollout))
            )
            wave = rollout["wave"] or {}
            stage = (
                rollout["status"],
                wave.get("index"),
                wave.get("phase"),
                20 * rollout["done"] // (rollout["total"] or 1),
            )
            if not live and stage != said and not has_settled(rollout):
                say(summary(rollout))
            said = stage
    finally:
        if live:
            bar.stop()
    say(summary(rollout))
    return rollout
