"""A fleet and its rollouts with no network or upkeep thread, so that a test decides what happens when."""

from fleetward.fleet import DeviceEdit, Fleet, NewDevice
from fleetward.rollouts import EVERYONE, NewRollout, Report, Rollouts
from fleetward.rollouts.artifacts import ArtifactDetails, Artifacts
from fleetward.settings import Settings

REBOOT = {"operation": "reboot"}


class World:
    def __init__(self, storage, clock):
        self.storage, self.clock = storage, clock
        self.notices = []
        self._start()

    def _start(self):
        self.fleet = Fleet(self.storage)
        self.artifacts = Artifacts(self.storage, Settings())
        self.rollouts = Rollouts(self.storage, self.fleet, self.artifacts)
        self.rollouts.on_notices(self.notices.extend)
        self.rollouts.attendance.start_listening(EVERYONE)
        self.fleet.start()
        self.artifacts.start()

    def close(self):
        self.artifacts.close()
        self.fleet.close()

    def restart(self):
        self.close()
        self._start()

    def do(self, call, *args, **options):
        return self.storage.state.run(lambda tx: call(tx, *args, **options))

    def control(self, verb, *args, **options):
        return self.do(getattr(self.rollouts.control, verb), *args, **options)

    def settle(self):
        """Lets the background work catch up. A wave can take a round for each of its phases."""
        for _ in range(4):
            while self.rollouts.upkeep.step():
                pass

    def wait(self, duration):
        self.clock.advance(duration)
        self.settle()

    def register(self, *names, type=None, **attributes):
        self.do(
            self.fleet.devices.put, [NewDevice(name=name, type=type, attributes=attributes) for name in names]
        )
        return list(names)

    def seed(self, count, prefix="d", **options):
        return self.register(*(f"{prefix}{n}" for n in range(count)), **options)

    def edit(self, name, **attributes):
        self.do(self.fleet.devices.update, name, DeviceEdit(attributes=attributes, merge=True))

    def connect(self, names):
        for name in names:
            self.rollouts.attendance.start_listening(name)

    def upload(self, version, **details):
        details = ArtifactDetails(filename=f"fw-{version}.bin", version=version, **details)
        return self.artifacts.add([details.model_dump_json().encode()], details).sha256

    def create(self, name="r", selection="*", **plan):
        plan = plan if "artifact" in plan or "template" in plan else {"document": REBOOT, **plan}
        return self.rollouts.create(NewRollout(name=name, selection=selection, **plan))[0]

    def progress(self, name="r"):
        return self.rollouts.reports.progress(self.rollouts.get(name))

    def counts(self, name="r"):
        return self.progress(name).counts.model_dump(exclude_defaults=True)

    def devices(self, status, name="r"):
        return [each.device for each in self.rollouts.reports.executions(name, [status], limit=10**6)]

    def execution(self, device, name="r"):
        return self.rollouts.reports.execution(name, device)

    def offers(self, device):
        return [execution.rollout for execution in self.do(self.rollouts.pending, device)]

    def start(self, device, **options):
        return self.do(self.rollouts.start_next, device, **options)

    def report(self, device, status, name="r", **report):
        return self.do(self.rollouts.report, device, name, Report(status=status, **report))

    def finish(self, devices, status="succeeded", **report):
        """Each device takes what is next for it, if anything. Returns the executions."""

        def play(tx):
            started = filter(None, (self.rollouts.start_next(tx, device) for device in devices))
            return [
                self.rollouts.report(tx, each.device, each.rollout, Report(status=status, **report))
                for each in started
            ]

        return self.do(play)

    def told(self):
        """The notices since the last call: device, whether its list and its head changed, and the list."""
        told = [
            (n.device, n.list_changed, n.next_changed, [e.rollout for e in n.pending()]) for n in self.notices
        ]
        self.notices.clear()
        return told
