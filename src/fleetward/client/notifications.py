from fleetward.client.connection import Area


class Notifications(Area):
    pass
