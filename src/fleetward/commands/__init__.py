"""Commands to devices, and their answers."""

from fleetward.commands.service import Commands

__all__ = ["Commands"]
