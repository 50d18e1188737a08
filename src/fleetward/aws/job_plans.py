"""AWS's job configuration as a rollout's plan, and back."""

import re
from datetime import UTC
from typing import Any

from fleetward import times
from fleetward.errors import Invalid
from fleetward.rollouts import Abort, Growth, Plan, Rate, Retry, Schedule, Window

Json = dict[str, Any]

DEFAULT_PER_MINUTE = 1000
_ENDS = {"STOP_ROLLOUT": "stop", "CANCEL": "cancel", "FORCE_CANCEL": "force_cancel"}
_FAILURES = {"FAILED": "failed", "REJECTED": "rejected", "TIMED_OUT": "timed_out", "ALL": "any"}


def read(request: Json) -> Json:
    """The fields of a plan that the request gives. It must have passed the API model's checks of shape."""
    fields: Json = {}
    if "description" in request:
        fields["description"] = request["description"]
    if (config := request.get("jobExecutionsRolloutConfig")) is not None:
        fields["rate"] = _rate(config)
    if (config := request.get("abortConfig")) is not None:
        fields["abort"] = tuple(
            Abort(on=_word(_FAILURES, each["failureType"]), percent=each["thresholdPercentage"], after=each["minNumberOfExecutedThings"])
            for each in config["criteriaList"]
        )
    if (config := request.get("timeoutConfig")) is not None:
        minutes = config.get("inProgressTimeoutInMinutes")
        fields["timeout"] = None if minutes is None else 60 * _within("inProgressTimeoutInMinutes", minutes, 1, 10_080)
    if (config := request.get("jobExecutionsRetryConfig")) is not None:
        retries = [Retry(on=_word(_FAILURES, each["failureType"]), times=each["numberOfRetries"]) for each in config["criteriaList"]]
        _within("numberOfRetries, in all,", sum(retry.times for retry in retries), 0, 10)
        fields["retries"] = tuple(retries)
    if (seconds := request.get("presignedUrlConfig", {}).get("expiresInSec")) is not None:
        fields["link_lifetime"] = _within("expiresInSec", seconds, 60, 3600)
    if (config := request.get("schedulingConfig", request)).keys() & {"startTime", "endTime", "maintenanceWindows"}:
        fields["schedule"] = Schedule(
            start=config.get("startTime"),
            end=config.get("endTime"),
            at_end=_word(_ENDS, config.get("endBehavior", "STOP_ROLLOUT")),
            windows=tuple(map(_window, config.get("maintenanceWindows", ()))),
        )
    return fields


def write(plan: Plan) -> Json:
    """What a job and a job template have in common."""
    rollout: Json = {"maximumPerMinute": max(1, round(plan.rate.per_minute))} if plan.rate.per_minute else {}
    if growth := plan.rate.growth:
        criteria = {"numberOfNotifiedThings": growth.every_released, "numberOfSucceededThings": growth.every_succeeded}
        rollout["exponentialRate"] = {
            "baseRatePerMinute": max(1, round(growth.start)),
            "incrementFactor": growth.factor,
            "rateIncreaseCriteria": _given(criteria),
        }
    aborts = [
        {"failureType": _key(_FAILURES, each.on), "action": "CANCEL", "thresholdPercentage": each.percent, "minNumberOfExecutedThings": each.after}
        for each in plan.abort
    ]
    retries = [{"failureType": _key(_FAILURES, each.on), "numberOfRetries": each.times} for each in plan.retries]
    return _given(
        {
            "description": plan.description or None,
            "jobExecutionsRolloutConfig": rollout,
            "abortConfig": {"criteriaList": aborts} if aborts else None,
            "timeoutConfig": {"inProgressTimeoutInMinutes": max(1, round(plan.timeout / 60))} if plan.timeout else {},
            "jobExecutionsRetryConfig": {"criteriaList": retries} if retries else None,
        }
    )


def write_schedule(schedule: Schedule) -> Json:
    start, end = (instant and f"{times.to_datetime(instant):%Y-%m-%dT%H:%M}" for instant in (schedule.start, schedule.end))
    # A window in another zone has no form in AWS's words.
    windows = [
        {"startTime": _aws_cron(window.opens), "durationInMinutes": round(window.duration / 60)}
        for window in schedule.windows
        if window.timezone == "UTC"
    ]
    behavior = end and _key(_ENDS, schedule.at_end)
    return _given({"startTime": start, "endTime": end, "endBehavior": behavior, "maintenanceWindows": windows or None})


def _rate(config: Json) -> Rate:
    growth = None
    if exponential := config.get("exponentialRate"):
        criteria = exponential["rateIncreaseCriteria"]
        growth = Growth(
            start=exponential["baseRatePerMinute"],
            factor=_within("incrementFactor", exponential["incrementFactor"], 1.1, 5),
            every_released=criteria.get("numberOfNotifiedThings"),
            every_succeeded=criteria.get("numberOfSucceededThings"),
        )
    return Rate(per_minute=config.get("maximumPerMinute", DEFAULT_PER_MINUTE), growth=growth)


def _window(window: Json) -> Window:
    match = re.fullmatch(r"cron\((.*)\)", window["startTime"])
    fields = (match[1] if match else window["startTime"]).replace("?", "*").split()
    if len(fields) != 6 or fields[5] != "*":
        raise Invalid(f"{window['startTime']!r} must look like cron(0 2 ? * MON-FRI *), with * for the year")
    return Window(opens=" ".join([*fields[:4], _shift_days(fields[4], -1)]), duration=60 * window["durationInMinutes"])


def _aws_cron(opens: str) -> str:
    minute, hour, day, month, weekday = opens.split()
    day, weekday = (day, "?") if weekday == "*" else ("?" if day == "*" else day, _shift_days(weekday, 1))
    return f"cron({minute} {hour} {day} {month} {weekday} *)"


def _shift_days(weekdays: str, by: int) -> str:
    """AWS counts Sunday as 1, and cron as 0. Numbers after `#` or `/` are not days."""
    return re.sub(r"(?<![#/\d])[0-7](?!\d)", lambda day: str((int(day[0]) % 7 if by > 0 else int(day[0])) + by), weekdays)


def _within(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise Invalid(f"{name} must be from {least:g} to {most:g}, not {value}")
    return value


def _word(words: dict[str, str], key: str) -> Any:
    if key not in words:
        raise Invalid(f"{key!r} is not one of {', '.join(words)}")
    return words[key]


def _key(words: dict[str, str], word: str) -> str:
    return next(key for key in words if words[key] == word)


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
