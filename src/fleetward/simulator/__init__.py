"""Simulated devices, which reach a server over real MQTT, and the demo's story."""

from fleetward.simulator.machine import Machine
from fleetward.simulator.swarm import Swarm

__all__ = ["Machine", "Swarm"]
