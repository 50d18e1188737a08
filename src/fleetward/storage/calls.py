"""Asking one node for what only it holds."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, TypeVarTuple

from fleetward.errors import Unavailable

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Calls:
    """The calls of a single node, which answers them all itself."""

    def __init__(self, node: int) -> None:
        self.node = node
        self.handlers: dict[str, Callable[..., Any]] = {}

    def at(self, node: int, name: str, arguments: tuple[Any, ...]) -> Any:
        if node != self.node:
            raise Unavailable(f"node {node} is gone")
        return self.handlers[name](*arguments)

    def at_leader(self, partition: int | None, name: str, arguments: tuple[Any, ...]) -> Any:
        return self.handlers[name](*arguments)

    def everywhere(self, name: str, arguments: tuple[Any, ...]) -> list[Any]:
        return [self.handlers[name](*arguments)]


class Remote(Generic[*Arguments, Result]):
    """A function that any node can call on any other. Calls block, and raise what the function raises."""

    def __init__(self, calls: Calls, name: str, handler: Callable[[*Arguments], Result]) -> None:
        self._calls = calls
        self._name = name
        calls.handlers[name] = handler

    def at(self, node: int, *arguments: *Arguments) -> Result:
        result: Result = self._calls.at(node, self._name, arguments)
        return result

    def at_leader(self, partition: int | None, *arguments: *Arguments) -> Result:
        """Waits out a hand-over. If the leader dies before it answers, the next one is asked."""
        result: Result = self._calls.at_leader(partition, self._name, arguments)
        return result

    def everywhere(self, *arguments: *Arguments) -> list[Result]:
        """The answers of all nodes, but for those that go away meanwhile."""
        return self._calls.everywhere(self._name, arguments)
