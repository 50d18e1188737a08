"""One broker over several nodes.

Each session, online or not, is held by one node, which treats it as a single node would. A CONNECT claims the
session for its node in a transaction, and the coordinator adopts those of a node that is gone. Every node
knows all subscriptions, and so sends a message only where it is wanted: by the bus at QoS 0, and otherwise by
an announcement, which cannot be lost.
"""

from fleetward.mqtt.cluster.broker import SharedBroker
from fleetward.mqtt.cluster.holders import LastWill

__all__ = ["LastWill", "SharedBroker"]
