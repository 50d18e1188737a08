"""AWS's attributes are text, where the fleet's may be any JSON."""

import json

from fleetward.aws.shapes import Json, Shape


class AttributePayload(Shape):
    attributes: dict[str, str] | None = None
    merge: bool = False

    @property
    def patch(self) -> Json | None:
        """An empty value removes its key."""
        return (
            None
            if self.attributes is None
            else {key: value or None for key, value in self.attributes.items()}
        )

    @property
    def initial(self) -> Json:
        return {key: value for key, value in (self.attributes or {}).items() if value}


NO_ATTRIBUTES = AttributePayload()


def as_text(attributes: Json) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
