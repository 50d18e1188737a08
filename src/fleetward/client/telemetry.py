from fleetward.client.connection import Area


class Telemetry(Area):
    pass
