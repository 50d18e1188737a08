from fleetward.storage import Service, Storage


class Gateway(Service):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
