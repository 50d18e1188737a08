from fleetward.client.connection import Area


class Gates(Area):
    pass
