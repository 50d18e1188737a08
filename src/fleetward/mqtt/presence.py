"""Tells the fleet which devices are connected. A device is, for as long as any of its connections is."""

from collections import Counter

from fleetward.fleet import Fleet
from fleetward.mqtt.requests import Departure, Peer


class Presence:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._open = Counter[str]()

    def arrive(self, peer: Peer) -> None:
        if peer.device:
            self._open[peer.device] += 1
            if self._open[peer.device] == 1:
                self._fleet.presence.report(peer.device, True)

    def depart(self, peer: Peer, departure: Departure) -> None:
        if peer.device:
            self._open[peer.device] -= 1
            if not self._open[peer.device]:
                del self._open[peer.device]
                self._fleet.presence.report(peer.device, False, departure.value)
