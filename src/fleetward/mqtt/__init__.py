"""The MQTT gateway: a broker for MQTT 3.1.1 and 5 that hands readings to `ingest` and requests to routes."""

from fleetward.mqtt.gateway import Gateway
from fleetward.mqtt.requests import Departure, Peer, Request

__all__ = ["Departure", "Gateway", "Peer", "Request"]
