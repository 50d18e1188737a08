"""Which node should hold which lease. Every node works it out alone, and gets the same answer."""

from collections.abc import Iterable, Mapping

from fleetward.storage.leases import NAMES


def share_out(holders: Mapping[str, int], nodes: Iterable[int]) -> dict[str, int]:
    """Even shares for `nodes`, with as few moves as that allows."""
    nodes = sorted(nodes)
    room = {node: len(NAMES[place :: len(nodes)]) for place, node in enumerate(nodes)}
    shares = {}
    for name in NAMES:
        if room.get(holder := holders.get(name, 0)):
            shares[name] = holder
            room[holder] -= 1
    vacancies = (node for node in nodes for _ in range(room[node]))
    return shares | dict(zip([name for name in NAMES if name not in shares], vacancies, strict=False))
