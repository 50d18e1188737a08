"""What a rollout's health gates watch. Rollouts keep these settings; `gates` acts on them."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from fleetward.values import Seconds, Value

Worse = Literal["higher", "lower", "either"]


class Watch(Value):
    """A metric that must not get worse. Also read from text: `temperature`, or `temperature:higher`."""

    metric: Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]
    worse: Worse = "either"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        metric, _, worse = given.rpartition(":")
        if metric and worse in ("higher", "lower", "either"):
            return {"metric": metric, "worse": worse}
        return {"metric": given}


class GateSettings(Value):
    failures: bool = Field(True, description="Watch for installs that fail, are rejected or time out.")
    silence: bool = Field(
        True, description="Watch for devices that go quiet for longer than they usually do."
    )
    reconnects: bool = Field(True, description="Watch for devices that connect again and again.")
    alarms: bool = Field(True, description="Watch for new alarms.")
    watch: Annotated[tuple[Watch, ...], Field(max_length=20)] = Field(
        (), description="Metrics that must not get worse. They are remembered for the device types."
    )
    remembered: bool = Field(True, description="Also watch the metrics remembered for the device types.")
    roll_back: bool = Field(
        True, description="When a gate fails, return devices to the artifact each had before."
    )
    false_alarm_rate: Annotated[float, Field(gt=0, le=0.2)] = Field(
        0.01, description="The most that a harmless release may risk being halted, over all gates and waves."
    )
    tolerated_failures: Annotated[float, Field(gt=0, lt=0.5)] = Field(
        0.02, description="The share of installs that fail even when the release is sound."
    )
    restart_time: Seconds | None = Field(
        None, description="How long an install may keep a device away. By default a quarter of the soak."
    )
