"""Named limits on input. Each is declared beside the code that it guards, and listed in the docs."""

from dataclasses import dataclass

from fleetward.errors import LimitExceeded

LIMITS: dict[str, "Limit"] = {}


@dataclass(frozen=True)
class Limit:
    """For example `Limit("shadow_size", 65_536, "bytes in a shadow")`."""

    name: str
    value: int
    counts: str

    def __post_init__(self) -> None:
        LIMITS[self.name] = self

    def check(self, amount: int) -> None:
        if amount > self.value:
            raise self.exceeded()

    def exceeded(self) -> LimitExceeded:
        return LimitExceeded(
            f"over the limit {self.name}: at most {self.value:,} {self.counts}", limit=self.name
        )
