"""Three node processes behind a load balancer, and the faults that they must survive while a ledger sends."""

import os
import signal
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from fleetward.errors import Unavailable
from fleetward.storage.layout import LEASE
from tests.cluster.engines import Minio, Nats, dask_cluster
from tests.cluster.rig import Rig, settle_processes
from tests.faults.balancer import Balancer
from tests.faults.cluster_ledger import ClusterLedger
from tests.faults.ledger import PUMPS
from tests.faults.relay import Cable
from tests.faults.standby import PostgresPair
from tests.support import ServerThread

#: Seconds after which a cluster that has not recovered is taken never to.
PATIENCE = 180


def health_of(node):
    with node.http() as http, suppress(httpx.TransportError):
        return http.get("/healthz").json()
    return {}


class ClusterRun(ExitStack):
    """Each fault notes in `resumed` how many seconds passed until all kinds of work went on."""

    def __init__(self, folder: Path, dask=True):
        super().__init__()
        self._folder, self._with_dask = folder, dask
        self.resumed = defaultdict(list)

    def __enter__(self):
        with ExitStack() as failed:
            failed.callback(self.close)
            self._start()
            failed.pop_all()
        return self

    def _start(self):
        self._postgres, self._nats = self.enter_context(PostgresPair()), self.enter_context(Nats())
        minio = self.enter_context(Minio(self._folder / "minio"))
        settings = {"lease": LEASE}
        if self._with_dask:
            self._dask = self.enter_context(dask_cluster())
            settings["dask"] = self._dask.scheduler_address
        self._cable = Cable(*self._postgres.ports, self._nats.port, minio.port)
        self.callback(self._cable.close)
        rig = self.enter_context(Rig(self._folder, self._postgres.url(), self._nats, minio))
        relayed = self._cable.ports.get
        by_cable = {
            "database": self._postgres.url([relayed(port) for port in self._postgres.ports]),
            "bus": f"nats://127.0.0.1:{relayed(self._nats.port)}",
            "objects": minio.url("run", relayed(minio.port)),
        }
        rig.objects = minio.url("run")
        self.nodes = [rig.process(**settings, **by_cable), rig.process(**settings), rig.process(**settings)]
        settle_processes(*self.nodes)
        self.balancer = self.enter_context(Balancer(self.nodes))
        self.ledger = ClusterLedger(self.balancer)
        self.ledger.settle()

    def cut_off_a_node(self):
        node, began = self.nodes[0], time.monotonic()
        number = health_of(node)["node"]
        self._cable.cut()
        self._await_work("A node is cut off", began, losing=node)
        self.ledger.until(
            lambda: "database_unreachable" in health_of(node).get("troubles", ()), PATIENCE, 0.2
        )
        self._cable.mend()
        self._await_return(node, number)

    def kill_the_coordinator(self):
        self._kill("The coordinator is killed", coordinator=True)

    def kill_another_node(self):
        self._kill("Another node is killed", coordinator=False)

    def pause_the_coordinator(self):
        node, number = self._choose(coordinator=True)
        began = time.monotonic()
        node.process.send_signal(signal.SIGSTOP)
        try:
            self._await_work("The coordinator is paused", began, losing=node)
        finally:
            node.process.send_signal(signal.SIGCONT)
        self._await_return(node, number)

    def restart_nats(self):
        began = time.monotonic()
        self._nats.stop()
        self.ledger.until(
            lambda: all("bus_unreachable" in health_of(node).get("troubles", ()) for node in self.nodes),
            PATIENCE,
        )
        self._nats.start()
        self._await_work("NATS restarts", began)

    def kill_a_dask_worker(self):
        workers = self._dask.scheduler.workers
        busy = self.ledger.until(
            lambda: [each for each in list(workers.values()) if each.processing], PATIENCE, 0.002
        )
        began, done = time.monotonic(), self.ledger.backtests.acknowledged
        os.kill(busy[0].pid, signal.SIGKILL)
        self.ledger.until(lambda: self.ledger.backtests.acknowledged > done, PATIENCE)
        self.resumed["A busy Dask worker is killed"].append(time.monotonic() - began)

    def fail_postgres_over(self):
        began = time.monotonic()
        self._postgres.fail_over()
        self._await_work("PostgreSQL fails over", began)
        self._postgres.add_standby()

    def recover(self):
        """Waits until all three nodes serve and share the leases, and a backtest has finished."""
        done = self.ledger.backtests.acknowledged
        self.ledger.until(lambda: all(map(self.balancer.trusts, self.nodes)), PATIENCE)
        settle_processes(*self.nodes)
        self.ledger.until(lambda: self.ledger.backtests.acknowledged > done, PATIENCE)

    def check(self):
        """Through each node, and against a single one. Returns the numbers of outputs and alarms compared."""
        self.ledger.settle()
        for node in self.nodes:
            self.ledger.check(node)
        with ServerThread(self._folder / "single", mqtts_port=0) as single:
            return self.ledger.compare(single)

    def _kill(self, fault, coordinator):
        node, _ = self._choose(coordinator)
        began = time.monotonic()
        node.kill()
        self._await_work(fault, began, losing=node)
        node.start()

    def _choose(self, coordinator):
        def chosen():
            answers = [(node, health_of(node)) for node in self.nodes]
            return [
                (node, it["node"]) for node, it in answers if ("coordinator" in it["leases"]) == coordinator
            ]

        return self.ledger.until(chosen, PATIENCE)[0]

    def _await_return(self, node, number):
        self.ledger.until(
            lambda: (it := health_of(node)).get("status") == "ok" and it["node"] != number, PATIENCE, 0.2
        )

    def _await_work(self, fault, began, losing=None):
        """Every sender is served, a new rollout is started, and a model evaluates new readings everywhere."""
        ledger, rollouts = self.ledger, self.ledger.senders["execution reports"]
        before, first_rollout, first_step = ledger.counts(), rollouts.rollouts, ledger.fans.acknowledged
        del before["backtests"]
        if losing:
            self.balancer.give_up_on(losing)

        def evaluated():
            with self.balancer.client() as client, suppress(Unavailable):
                return ledger.fans.evaluated(client) > first_step + 1

        def waiting_for():
            # One step of each may have been under way before the fault.
            found = [name for name, count in before.items() if ledger.counts()[name] < count + 2]
            found += ["a rollout"] * ((f"r{first_rollout}", PUMPS[0]) not in rollouts.reported)
            return found or ([] if evaluated() else ["the model"])

        shown = [None]

        def resumed():
            if (found := waiting_for()) != shown[-1]:
                shown.append(found)
                print(
                    f"{time.monotonic() - began:5.1f} s: waiting for {', '.join(found) or 'nothing'}",
                    flush=True,
                )
            return not found

        ledger.until(resumed, PATIENCE)
        self.resumed[fault].append(time.monotonic() - began)
