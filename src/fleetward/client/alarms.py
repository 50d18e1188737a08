from fleetward.client.connection import Area


class Alarms(Area):
    pass
