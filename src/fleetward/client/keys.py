from fleetward.client.connection import Area


class Keys(Area):
    def sign_in_link(self) -> str:
        """A link that opens the console with this client's rights, once."""
        return str(self._call("POST", "/sign-in-links")["url"])
