from fleetward.client.connection import Area


class Artifacts(Area):
    pass
