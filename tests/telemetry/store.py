"""Telemetry without its threads, so that a test decides when things are flushed and tidied."""

from contextlib import closing

from pyroaring import BitMap

from fleetward.fleet import Fleet
from fleetward.readings import Readings
from fleetward.storage import Layout, Storage
from fleetward.telemetry import SeriesQuery, Telemetry, plain_answer
from tests.support import ManualClock


class Store:
    def __init__(self, folder, database=None, devices=10):
        self.folder, self.clock, self._database = folder, ManualClock(), database
        self._open()
        self.devices = BitMap(self.run(self.fleet.devices.ensure, [f"d{id}" for id in range(1, devices + 1)]))
        self.telemetry.metrics.register(["m1", "m2"])

    def _open(self):
        self.storage = Storage(Layout(self.folder, self._database), clock=self.clock)
        self.fleet = Fleet(self.storage)
        self.telemetry = Telemetry(self.storage, self.fleet)
        self.fleet.start()
        self.telemetry.open()

    def close(self):
        with closing(self.storage):
            self.storage.stop_workers()
            self.telemetry.close()
            self.fleet.close()

    def restart(self):
        """As after a crash: nothing is flushed first."""
        self.storage.trim_log()
        self.close()
        self._open()

    def run(self, mutator, *arguments):
        return self.storage.state.run(lambda tx: mutator(tx, *arguments))

    def append(self, readings):
        self.storage.feed.append(readings).result()

    def send(self, time, value, device=1, metric=1):
        self.append(Readings.numbers(device, metric, time, value))

    def settle(self):
        self.telemetry.flush()
        for _ in range(2000):
            if not self.telemetry.tidy():
                return
        raise AssertionError("upkeep does not come to an end")

    def series(self, **options):
        reader = self.telemetry.series
        question = reader.resolve(SeriesQuery(**{"metric": "m1", "device": "d1"} | options))
        return plain_answer(question, reader.answer(question))["series"]

    def scan(self, *which):
        return [batch for excerpt in self.telemetry.excerpts(*which) for batch in excerpt.scan()]

    def usage(self):
        return {tier.tier: tier for tier in self.telemetry.usage().tiers}

    def files(self):
        return list(self.storage.objects.list("segments"))
