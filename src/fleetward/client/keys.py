from fleetward.client.connection import Area


class Keys(Area):
    pass
