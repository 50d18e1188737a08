from fleetward.mqtt.gateway import Gateway


def attach(gateway: Gateway) -> None:
    """Serves the command topics."""
