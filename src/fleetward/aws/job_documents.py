"""Job documents, which AWS's API takes and gives as text."""

import json

from fleetward.aws import s3
from fleetward.aws.shapes import Json, compact
from fleetward.errors import Invalid
from fleetward.rollouts import DOCUMENT_SIZE, Plan
from fleetward.settings import Settings


def read(settings: Settings, text: str | None, source: str | None) -> tuple[Json | None, Json]:
    """The document, if one is given, and the labels by which to give it back as it came."""
    if text is not None and source is not None:
        raise Invalid("give document or documentSource, not both")
    given = text if source is None else s3.read_object(settings, *s3.parse_location(source), DOCUMENT_SIZE)
    if given is None:
        return None, {}
    try:
        document = json.loads(given)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the job document is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise Invalid("the job document must be a JSON object")
    return document, compact(
        {"documentSource": source, "document": None if text == json.dumps(document) else text}
    )


def write(plan: Plan, labels: Json) -> str:
    return labels.get("document") or json.dumps(plan.document or {})
