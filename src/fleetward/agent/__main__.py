import logging
import os
import signal
import sys

from fleetward.agent.config import Config
from fleetward.agent.main import Agent
from fleetward.errors import FleetwardError

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
try:
    agent = Agent(Config.from_environment(os.environ))
except (FleetwardError, OSError) as error:
    sys.exit(f"error: {error}")
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: agent.finished.set())
sys.exit(0 if agent.run() else 1)
