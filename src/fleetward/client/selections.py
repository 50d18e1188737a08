from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fleetward.client.connection import Area

#: A query, or a mapping with any of `query`, `groups`, `include` and `exclude`.
Selection = str | Mapping[str, Any]


def as_mapping(selection: Selection) -> Mapping[str, Any]:
    return {"query": selection} if isinstance(selection, str) else selection


class Selections(Area):
    """Where a method takes `expected`, it does nothing unless the selection holds that many devices."""

    def devices(self, selection: Selection) -> Iterator[dict[str, Any]]:
        after: int | None = 0
        while after is not None:
            page = self.page(selection, limit=2_000, after=after)
            yield from page["items"]
            after = page["next"]

    def page(self, selection: Selection, limit: int = 100, offset: int = 0, after: int = 0) -> Any:
        return self._ask("devices", selection, limit=limit, offset=offset, after=after)

    def count(self, selection: Selection) -> int:
        return int(self.page(selection, limit=0)["total"])

    def preview(self, selection: Selection, sample: int = 10) -> Any:
        return self._ask("preview", selection, sample=sample)

    def explain(self, selection: Selection, device: str) -> Any:
        return self._ask("explain", selection, device=device)

    def facets(self, selection: Selection, fields: Sequence[str], limit: int = 10) -> Any:
        return self._ask("facets", selection, field=fields, limit=limit)

    def statistics(self, selection: Selection, field: str) -> Any:
        return self._ask("statistics", selection, field=field)

    def edit(self, selection: Selection, expected: int | None = None, **edit: Any) -> int:
        """Takes `type`, `attributes` and `merge`, as `devices.update` does."""
        return self._act("edit", selection, expected=expected, edit=edit)

    def update_shadows(
        self,
        selection: Selection,
        state: Mapping[str, Any] | None,
        name: str = "",
        expected: int | None = None,
    ) -> int:
        return self._act("shadow", selection, expected=expected, state=state, name=name)

    def delete(self, selection: Selection, expected: int | None = None) -> int:
        return self._act("delete", selection, expected=expected)

    def _ask(self, question: str, selection: Selection, **params: Any) -> Any:
        return self._call("POST", f"/selections/{question}", params, json=as_mapping(selection))

    def _act(self, action: str, selection: Selection, **fields: Any) -> int:
        return int(
            self._call("POST", f"/selections/{action}", json={"selection": selection, **fields})["count"]
        )
