"""Commands to devices, and their answers."""

from fleetward.commands.service import Commands
from fleetward.commands.values import Answer, Command, CommandStatus, Delivery, Message, NewCommand

__all__ = ["Answer", "Command", "CommandStatus", "Commands", "Delivery", "Message", "NewCommand"]
