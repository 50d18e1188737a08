from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from fleetward.times import DAY, MILLISECOND, SECOND
from fleetward.values import Instant, Seconds, Value

_TEXT = r"^[^\x00]*$"


class CommandStatus(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    IN_PROGRESS = "in_progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELED = "canceled"


class NewCommand(Value):
    name: str = Field(min_length=1, max_length=128, pattern=_TEXT)
    parameters: dict[str, Any] = Field(default_factory=dict)
    description: str = Field("", max_length=4096, pattern=_TEXT)
    expires_in: Seconds = Field(
        300, gt=0, le=366 * DAY // SECOND, description="After this, no device is given it."
    )


class Command(Value):
    id: int
    name: str
    parameters: dict[str, Any]
    description: str
    sender: str
    created_at: Instant
    expires_at: Instant
    counts: dict[CommandStatus, int]


class Answer(Value):
    """What a device says of a command."""

    model_config = ConfigDict(extra="ignore")

    status: Annotated[
        Literal["in_progress", "succeeded", "failed", "rejected"],
        BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given),
    ]
    result: Any = None
    message: str = Field("", max_length=4096, pattern=_TEXT)


class Message(Value):
    """A command as a device gets it."""

    id: int
    name: str
    parameters: dict[str, Any]
    expires_at: int = Field(description="Epoch milliseconds.")


class Delivery(Value):
    """One command to one device."""

    command: int
    name: str
    parameters: dict[str, Any]
    description: str
    device: str
    device_id: int
    status: CommandStatus
    result: Any
    message: str
    expires_at: Instant
    updated_at: Instant

    def as_message(self) -> Message:
        expires_at = self.expires_at // MILLISECOND
        return Message(id=self.command, name=self.name, parameters=self.parameters, expires_at=expires_at)
