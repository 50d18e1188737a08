"""Who is behind a CONNECT, and whether they may have what it asks for."""

from fleetward.access import Access, Principal
from fleetward.errors import Forbidden
from fleetward.fleet import Fleet
from fleetward.ingest import Unread
from fleetward.limits import Limit
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.packets import Connect
from fleetward.mqtt.rules import Rules, rights_of
from fleetward.mqtt.topics import check_topic
from fleetward.mqtt.wire import V5, Property, ProtocolError, Reason

CLIENT_ID = Limit("mqtt_client_id_size", 256, "characters in an MQTT client id")


class Doorkeeper:
    def __init__(self, access: Access, fleet: Fleet, rules: Rules) -> None:
        self._access, self._fleet, self._rules = access, fleet, rules

    def authenticate(self, connection: Connection, connect: Connect) -> Principal:
        if Property.AUTHENTICATION_METHOD in connect.properties:
            raise ProtocolError(Reason.BAD_AUTHENTICATION_METHOD, "enhanced authentication is not supported")
        user = (connect.user or "").partition("?")[0]  # AWS's SDKs append their version
        if certificate := connection.transport.get_extra_info("certificate"):
            return self._access.authenticate_certificate(certificate)
        if not user:
            raise Forbidden("connect with a key's id as the user name, and its secret as the password")
        return self._access.authenticate(user, (connect.password or b"").decode(errors="replace"))

    def check(self, principal: Principal, connect: Connect, version: int) -> None:
        client_id = connect.client_id
        rights_of(principal)
        if len(client_id) > CLIENT_ID.value:
            raise ProtocolError(Reason.BAD_CLIENT_ID, CLIENT_ID.exceeded().message)
        if not client_id and not connect.clean and version < V5:
            raise ProtocolError(Reason.BAD_CLIENT_ID, "a session that lasts needs a client id")
        if principal.device not in (None, client_id) and self._fleet.names.id_of(client_id):
            raise Forbidden(
                f"the client id {client_id!r} is the name of another device than {principal.device!r}"
            )
        if connect.will:
            check_topic(connect.will.topic)
            try:
                self._rules.check_publish(principal, connect.will.topic)
            except Unread:
                return  # if it comes to that, it is kept as a refused message
