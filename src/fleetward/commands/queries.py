"""The statements on commands and their deliveries."""

from sqlalchemy import BigInteger, Text, bindparam, case, delete, exists, func, insert, select, update

from fleetward.commands.tables import commands, deliveries
from fleetward.fleet import Lookup
from fleetward.storage import Prepared

UNANSWERED = ("pending", "sent")

_NOW = bindparam("now", type_=BigInteger)
_LIVE = commands.c.expires_at > _NOW
_PENDING, _SENT = (deliveries.c.status == status for status in UNANSWERED)
_STATUS = case(((_PENDING | _SENT) & ~_LIVE, "expired"), else_=deliveries.c.status)
_ITS_COMMAND = commands.c.id == deliveries.c.command
_OWN = deliveries.c.command == bindparam("id")
_THIS = _OWN & (deliveries.c.device == bindparam("device_id"))

ADD = Prepared(insert(commands))
COMMAND = Lookup(select(commands), commands.c.id)
RECENT = Prepared(
    select(commands)
    .where(commands.c.id < bindparam("before"))
    .order_by(commands.c.id.desc())
    .limit(bindparam("limit"))
)
COUNTS = Lookup(
    select(*deliveries.c["command", "status"], func.count()).group_by(*deliveries.c["command", "status"]),
    deliveries.c.command,
)

_DELIVERIES = select(
    *commands.c["name", "parameters", "description", "expires_at"],
    *deliveries.c["command", "result", "message", "updated_at"],
    deliveries.c.device.label("device_id"),
    _STATUS.label("status"),
).join_from(deliveries, commands, _ITS_COMMAND)
DELIVERY_FIELDS = _DELIVERIES.selected_columns.keys()
DELIVERY = Prepared(_DELIVERIES.where(_THIS))
ADDRESSED = Lookup(_DELIVERIES.where(_OWN), deliveries.c.device)
PENDING = Lookup(_DELIVERIES.where(_PENDING, _LIVE), deliveries.c.device)
SENT = Lookup(_DELIVERIES.where(_SENT, _LIVE).order_by(deliveries.c.command), deliveries.c.device)
OF_COMMAND = Prepared(
    _DELIVERIES.where(_OWN, deliveries.c.device > bindparam("after"))
    .where(func.coalesce(bindparam("wanted", type_=Text), _STATUS) == _STATUS)
    .order_by(deliveries.c.device)
    .limit(bindparam("limit"))
)
OF_DEVICE = Lookup(
    _DELIVERIES.where(deliveries.c.command < bindparam("before"))
    .order_by(deliveries.c.command.desc())
    .limit(bindparam("limit")),
    deliveries.c.device,
)

_MOVE = update(deliveries).values(updated_at=_NOW)
_MOVE_PENDING = _MOVE.where(_PENDING, exists().where(_ITS_COMMAND, _LIVE))
CLAIM = Lookup(_MOVE_PENDING.values(status="sent"), deliveries.c.device)
CANCEL = Prepared(_MOVE_PENDING.where(_OWN).values(status="canceled"))
ANSWER = Prepared(
    _MOVE.where(_THIS).values({name: bindparam(name) for name in ("status", "message", "result")})
)

OLD = Prepared(select(commands.c.id).where(commands.c.expires_at < bindparam("before")).limit(100))
DELETE = Lookup(delete(deliveries), deliveries.c.command), Lookup(delete(commands), commands.c.id)
FORGET_DEVICES = Lookup(delete(deliveries), deliveries.c.device)
