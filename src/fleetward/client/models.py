from fleetward.client.connection import Area


class Models(Area):
    pass
