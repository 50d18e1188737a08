"""Says why one device is in or out of a selection."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from fleetward.fleet.lists import Lists
from fleetward.fleet.query import Node, Term, parse, terms
from fleetward.fleet.query.fields import GROUP_FIELD
from fleetward.fleet.query.leaves import spell
from fleetward.fleet.selection import Names, Selection
from fleetward.fleet.sources import source_of
from fleetward.fleet.views import RowView
from fleetward.values import Value

_TERMS_SHOWN = 200


class TermResult(Value):
    term: str
    matches: bool
    values: list[str] = Field(description="What the device has in the term's field.")


class Reason(Value):
    part: Literal["query", "group", "include", "exclude"]
    matches: bool
    text: str
    terms: list[TermResult] = Field(default_factory=list)


class Explanation(Value):
    device: str
    registered: bool
    selected: bool
    summary: str
    reasons: list[Reason]


def explain(view: RowView, lists: Lists, selection: Selection, name: str) -> Explanation:
    """`view` holds that device alone, or none if the name is not registered."""
    view.check(selection)
    reasons = [
        *(_registered_reasons(view, selection) if view.among else ()),
        *_list_reasons(view, lists, "include", selection.include, name),
        *_list_reasons(view, lists, "exclude", selection.exclude, name),
    ]
    barring = [reason for reason in reasons if reason.matches and reason.part == "exclude"]
    admitting = [reason for reason in reasons if reason.matches and reason.part != "exclude"]
    if barring:
        summary = f"{name} is out: {barring[0].text}"
    elif not view.among:
        summary = f"{name} is not registered" + ("; it is in once it is" if admitting else "")
    elif admitting:
        summary = f"{name} is in: {admitting[0].text}"
    else:
        summary = f"{name} is out: " + ", and ".join(
            reason.text for reason in reasons if reason.part != "exclude"
        )
    selected = bool(view.select(selection))
    return Explanation(
        device=name, registered=bool(view.among), selected=selected, summary=summary, reasons=reasons
    )


def _registered_reasons(view: RowView, selection: Selection) -> Iterator[Reason]:
    if selection.query is not None:
        node = parse(selection.query)
        matches = bool(view.match(node))
        text = "it matches the query" if matches else "it does not match the query"
        yield Reason(part="query", matches=matches, text=text, terms=_term_results(view, node))
    for name, members in view.members(selection.groups).items():
        query = view.tree.get(name).query
        yield Reason(
            part="group",
            matches=bool(members),
            text=f"it is {'in' if members else 'not in'} the group {name}",
            terms=[] if query is None else _term_results(view, parse(query)),
        )


def _term_results(view: RowView, node: Node) -> list[TermResult]:
    return [
        TermResult(term=term.text, matches=bool(view.match(term)), values=_values(view, term))
        for term in list(dict.fromkeys(terms(node)))[:_TERMS_SHOWN]
    ]


def _values(view: RowView, term: Term) -> list[str]:
    if term.field is None:
        return []
    if term.field == GROUP_FIELD:
        return sorted(name for name, members in view.members(view.tree.groups).items() if members)
    return list(map(spell, view.scan(source_of(term.field)).values(term.field)))


def _list_reasons(
    view: RowView, lists: Lists, part: Literal["include", "exclude"], names: Names | None, name: str
) -> Iterator[Reason]:
    if names is None:
        return
    places = {f"the {part} list": name in names.names} if names.names else {}
    for stored in names.lists:
        label = f"the {part} list" + ("" if lists.get(stored, view.db).owner else f" {stored}")
        places[label] = places.get(label) or name in lists.content(stored, view.db)
    for label, listed in places.items():
        yield Reason(part=part, matches=listed, text=f"it is {'on' if listed else 'not on'} {label}")
