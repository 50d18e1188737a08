from fleetward.client.connection import Area


class Lists(Area):
    pass
