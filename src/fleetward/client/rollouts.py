from fleetward.client.connection import Area


class Rollouts(Area):
    pass
