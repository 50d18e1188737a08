from fleetward.client.connection import Area


class Devices(Area):
    pass
