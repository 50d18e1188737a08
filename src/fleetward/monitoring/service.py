from concurrent.futures import ThreadPoolExecutor

from fleetward.alarms import Alarms
from fleetward.commands import Commands
from fleetward.fleet import Fleet
from fleetward.monitoring.actions import Actions
from fleetward.monitoring.admission import Admission
from fleetward.monitoring.backtests.service import Backtests
from fleetward.monitoring.library import Library
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.checkpoints import Checkpoints
from fleetward.monitoring.live.engine import Engine
from fleetward.monitoring.live.inspection import Inspection
from fleetward.monitoring.live.parts import Parts
from fleetward.monitoring.recovery import Recovery
from fleetward.monitoring.replay import Sources
from fleetward.monitoring.roster import Roster
from fleetward.monitoring.signals import Signals
from fleetward.settings import Settings
from fleetward.storage import Service, Storage
from fleetward.telemetry import Telemetry


class Monitoring(Service):
    def __init__(
        self,
        settings: Settings,
        storage: Storage,
        fleet: Fleet,
        commands: Commands,
        alarms: Alarms,
        telemetry: Telemetry,
    ) -> None:
        self._storage = storage
        self._pool = ThreadPoolExecutor(settings.workers, "models")
        self.signals = signals = Signals(storage, fleet, alarms, commands, self._lineup)
        roster = Roster(storage, Admission(fleet, alarms, telemetry), signals)
        self.library = Library(storage, roster)
        actions, checkpoints = Actions(fleet, alarms, commands), Checkpoints(storage)
        self.engine = Engine(
            Parts(
                storage,
                fleet,
                telemetry,
                roster,
                signals,
                actions,
                checkpoints,
                settings.workers,
                self._pool,
            )
        )
        self.inspection = Inspection(storage, fleet, self.library, self.engine)
        sources = Sources(fleet, telemetry, alarms)
        self.backtests = Backtests(storage, sources, self.library, settings.workers)
        self.recovery = Recovery(storage, sources, self._lineup)

    def start(self) -> None:
        self.engine.start()
        self.backtests.queue.start()
        self._storage.worker("late-readings", self.recovery.step, 2)

    def close(self) -> None:
        self._pool.shutdown()

    def _lineup(self) -> Lineup:
        return self.library.roster.lineup
