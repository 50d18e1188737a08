from fleetward.client.connection import Area


class Mappings(Area):
    pass
