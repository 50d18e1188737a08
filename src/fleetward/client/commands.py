from fleetward.client.connection import Area


class Commands(Area):
    pass
