"""AWS's job configuration as a rollout's plan, and back."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from fleetward import times
from fleetward.api.failures import describe
from fleetward.aws.shapes import Json, Shape, compact
from fleetward.errors import Invalid
from fleetward.rollouts import Plan, Schedule

DEFAULT_PER_MINUTE = 1000

Positive = Annotated[int, Field(ge=1, le=10**9)]

_ENDS = {"STOP_ROLLOUT": "stop", "CANCEL": "cancel", "FORCE_CANCEL": "force_cancel"}


class RateIncreaseCriteria(Shape):
    number_of_notified_things: Positive | None = None
    number_of_succeeded_things: Positive | None = None


class ExponentialRate(Shape):
    base_rate_per_minute: Positive
    increment_factor: Annotated[float, Field(ge=1.1, le=5)]
    rate_increase_criteria: RateIncreaseCriteria


class RolloutConfig(Shape):
    maximum_per_minute: Positive = DEFAULT_PER_MINUTE
    exponential_rate: ExponentialRate | None = None

    def fields(self) -> Json:
        growth = self.exponential_rate and {
            "start": self.exponential_rate.base_rate_per_minute,
            "factor": self.exponential_rate.increment_factor,
            "every_released": self.exponential_rate.rate_increase_criteria.number_of_notified_things,
            "every_succeeded": self.exponential_rate.rate_increase_criteria.number_of_succeeded_things,
        }
        return {"rate": {"per_minute": self.maximum_per_minute, "growth": growth}}


class AbortCriteria(Shape):
    failure_type: Literal["FAILED", "REJECTED", "TIMED_OUT", "ALL"]
    action: Literal["CANCEL"]
    threshold_percentage: Annotated[float, Field(gt=0, le=100)]
    min_number_of_executed_things: Positive


class AbortConfig(Shape):
    criteria_list: list[AbortCriteria]

    def fields(self) -> Json:
        return {
            "abort": [
                {
                    "on": _kind(each.failure_type),
                    "percent": each.threshold_percentage,
                    "after": each.min_number_of_executed_things,
                }
                for each in self.criteria_list
            ]
        }


class TimeoutConfig(Shape):
    in_progress_timeout_in_minutes: Annotated[int, Field(ge=1, le=10_080)] | None = None

    def fields(self) -> Json:
        return {"timeout": self.in_progress_timeout_in_minutes and 60 * self.in_progress_timeout_in_minutes}


class RetryCriteria(Shape):
    failure_type: Literal["FAILED", "TIMED_OUT", "ALL"]
    number_of_retries: Annotated[int, Field(ge=0, le=10)]


class RetryConfig(Shape):
    criteria_list: list[RetryCriteria]

    def fields(self) -> Json:
        if sum(each.number_of_retries for each in self.criteria_list) > 10:
            raise Invalid("the retries may come to 10 at most, over all failure types")
        return {
            "retries": [
                {"on": _kind(each.failure_type), "times": each.number_of_retries}
                for each in self.criteria_list
            ]
        }


class PresignedUrlConfig(Shape):
    role_arn: Annotated[str, Field(max_length=2048)] | None = None
    expires_in_sec: Annotated[int, Field(ge=60, le=3600)] | None = None

    def fields(self) -> Json:
        return {"link_lifetime": self.expires_in_sec}


class MaintenanceWindow(Shape):
    start_time: str
    duration_in_minutes: Annotated[int, Field(ge=1, le=1430)]

    def window(self) -> Json:
        cron = self.start_time.removeprefix("cron(").removesuffix(")").replace("?", "*").split()
        if len(cron) != 6 or cron[5] != "*":
            raise Invalid(f"{self.start_time!r} must look like cron(0 2 ? * MON-FRI *), with * for the year")
        return {
            "opens": " ".join([*cron[:4], _shift_days(cron[4], -1)]),
            "duration": 60 * self.duration_in_minutes,
        }


class SchedulingConfig(Shape):
    start_time: str | None = None
    end_time: str | None = None
    end_behavior: Literal["STOP_ROLLOUT", "CANCEL", "FORCE_CANCEL"] = "STOP_ROLLOUT"
    maintenance_windows: tuple[MaintenanceWindow, ...] = ()

    def fields(self) -> Json:
        windows = [window.window() for window in self.maintenance_windows]
        return {
            "schedule": {
                "start": self.start_time,
                "end": self.end_time,
                "at_end": _ENDS[self.end_behavior],
                "windows": windows,
            }
        }


Config = RolloutConfig | AbortConfig | TimeoutConfig | RetryConfig | PresignedUrlConfig | SchedulingConfig


def read(*configs: Config | None, **given: Any) -> Json:
    """The fields of a plan that a request gives, checked. What is None was not given."""
    fields = compact(given)
    for config in filter(None, configs):
        fields |= config.fields()
    try:
        plan = Plan(**fields)
    except ValidationError as error:
        raise describe(error) from None
    return {name: getattr(plan, name) for name in fields}


def write(plan: Plan, labels: Json) -> Json:
    """What a job and a job template have in common."""
    pace: Json = {"maximumPerMinute": plan.rate.per_minute and max(1, round(plan.rate.per_minute))}
    if growth := plan.rate.growth:
        criteria = {
            "numberOfNotifiedThings": growth.every_released,
            "numberOfSucceededThings": growth.every_succeeded,
        }
        pace["exponentialRate"] = {
            "baseRatePerMinute": max(1, round(growth.start)),
            "incrementFactor": growth.factor,
            "rateIncreaseCriteria": compact(criteria),
        }
    aborts = [
        {
            "failureType": _failure_type(each.on),
            "action": "CANCEL",
            "thresholdPercentage": each.percent,
            "minNumberOfExecutedThings": each.after,
        }
        for each in plan.abort
    ]
    retries = [
        {"failureType": _failure_type(each.on), "numberOfRetries": each.times} for each in plan.retries
    ]
    links = {
        "roleArn": labels.get("roleArn"),
        "expiresInSec": plan.link_lifetime and round(plan.link_lifetime),
    }
    return {
        "description": plan.description or None,
        "presignedUrlConfig": compact(links),
        "jobExecutionsRolloutConfig": compact(pace),
        "abortConfig": {"criteriaList": aborts} if aborts else None,
        "timeoutConfig": compact(
            {"inProgressTimeoutInMinutes": plan.timeout and max(1, round(plan.timeout / 60))}
        ),
        "jobExecutionsRetryConfig": {"criteriaList": retries} if retries else None,
    }


def write_schedule(schedule: Schedule) -> Json:
    start, end = (
        instant and f"{times.to_datetime(instant):%Y-%m-%dT%H:%M}"
        for instant in (schedule.start, schedule.end)
    )
    # A window in another zone has no form in AWS's words.
    windows = [
        {"startTime": _aws_cron(window.opens), "durationInMinutes": round(window.duration / 60)}
        for window in schedule.windows
        if window.timezone == "UTC"
    ]
    behavior = end and next(word for word in _ENDS if _ENDS[word] == schedule.at_end)
    return compact(
        {"startTime": start, "endTime": end, "endBehavior": behavior, "maintenanceWindows": windows or None}
    )


def _kind(failure_type: str) -> str:
    return "any" if failure_type == "ALL" else failure_type.lower()


def _failure_type(kind: str) -> str:
    return "ALL" if kind == "any" else kind.upper()


def _aws_cron(opens: str) -> str:
    minute, hour, day, month, weekday = opens.split()
    day, weekday = (day, "?") if weekday == "*" else ("?" if day == "*" else day, _shift_days(weekday, 1))
    return f"cron({minute} {hour} {day} {month} {weekday} *)"


def _shift_days(weekdays: str, by: int) -> str:
    """AWS counts Sunday as 1, and cron as 0 or 7. Numbers after `#` or `/` are not days."""
    return re.sub(
        r"(?<![#/\d])[0-7](?!\d)",
        lambda day: str((int(day[0]) % 7 if by > 0 else int(day[0])) + by),
        weekdays,
    )
