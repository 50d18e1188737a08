"""A route's query string as one model. FastAPI's own reading of them takes longer than a query."""

from typing import Any, Generic, TypeVar

from starlette.requests import Request

from fleetward.values import Value

Model = TypeVar("Model", bound=Value)


class Parameters(Generic[Model]):
    def __init__(self, model: type[Model]) -> None:
        self._model, schema = model, model.model_json_schema()
        fields, required = schema["properties"], schema.get("required", ())
        self._lists = {name for name, field in fields.items() if field.get("type") == "array"}
        #: For the route's `openapi_extra`.
        self.described: dict[str, Any] = {
            "parameters": [
                {"name": name, "in": "query", "required": name in required, "schema": field}
                for name, field in fields.items()
            ]
        }

    def of(self, request: Request) -> Model:
        given = request.query_params
        return self._model.model_validate(
            {name: given.getlist(name) if name in self._lists else given[name] for name in given}
        )
