from fleetward.client.connection import Area


class Shadows(Area):
    pass
