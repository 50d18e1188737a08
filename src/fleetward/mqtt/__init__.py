"""The MQTT gateway."""

from fleetward.mqtt.gateway import Gateway

__all__ = ["Gateway"]
