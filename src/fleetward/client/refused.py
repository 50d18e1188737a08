from fleetward.client.connection import Area


class Refused(Area):
    pass
