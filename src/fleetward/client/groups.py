from fleetward.client.connection import Area


class Groups(Area):
    pass
