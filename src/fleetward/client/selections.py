from fleetward.client.connection import Area


class Selections(Area):
    pass
