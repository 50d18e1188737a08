"""The gateway's Prometheus metrics."""

from prometheus_client import Counter, Gauge

CONNECTIONS = Gauge("fleetward_mqtt_connections", "Open MQTT connections")
DEPARTURES = Counter("fleetward_mqtt_departures", "MQTT connections that ended, by cause", ["cause"])
DROPPED = Counter("fleetward_mqtt_dropped_messages", "Messages dropped because a subscriber's queue was full")
