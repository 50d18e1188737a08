"""What devices send. Clients add fields of their own, which are ignored."""

import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from fleetward.errors import Invalid

Lowered = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)


class Progress(BaseModel):
    cnt: int | None = None
    of: int | None = None


class Result(BaseModel):
    finished: Annotated[Literal["success", "failure", "none"], Lowered]
    progress: Progress | None = None


class State(BaseModel):
    execution: Annotated[
        Literal[
            "proceeding", "scheduled", "resumed", "download", "downloaded", "closed", "canceled", "rejected"
        ],
        Lowered,
    ]
    result: Result
    details: list[str] | None = None

    @property
    def message(self) -> str:
        words = " ".join(self.details or ()).split()
        return "".join(filter(str.isprintable, " ".join(words)[:300]))


class Feedback(BaseModel):
    status: State


class ConfigData(BaseModel):
    data: dict[str, Any]
    mode: Annotated[Literal["merge", "replace", "remove"] | None, Lowered] = None


Message = TypeVar("Message", bound=BaseModel)


def read(kind: type[Message], body: bytes) -> Message:
    try:
        # SWUpdate puts raw line ends, and its handlers' raw output, inside strings.
        return kind.model_validate(json.loads(body.decode(errors="replace"), strict=False))
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}") from None
    except (ValueError, RecursionError):
        raise Invalid("the body is not JSON") from None
