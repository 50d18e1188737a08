"""One simulated device's side of MQTT: readings, updates and commands."""

import asyncio
import hashlib
import json
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import httpx
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from fleetward.errors import Unavailable
from fleetward.simulator.machine import Machine
from fleetward.times import MILLISECOND


def _forget(loop: asyncio.AbstractEventLoop, sock: Any) -> None:
    loop.remove_reader(sock.fileno())


class Device:
    """Paho's client, driven by the running event loop in place of a thread of its own.

    It writes as it sends. What a full socket holds back goes with the next message or `keep_alive`.
    """

    def __init__(
        self,
        machine: Machine,
        key: str,
        download: Callable[[str], Awaitable[bytes]],
        install_time: float,
        tls: ssl.SSLContext | None,
    ) -> None:
        self.machine = machine
        self.updates = 0
        self._download = download
        self._install_time = install_time
        self._jobs = f"$aws/things/{machine.name}/jobs"
        self._installing: asyncio.Task[None] | None = None
        self._loop = loop = asyncio.get_running_loop()
        self._accepted: asyncio.Future[Any] = loop.create_future()
        self._mqtt = mqtt = Client(CallbackAPIVersion.VERSION2, machine.name, reconnect_on_failure=False)
        user, _, password = key.partition(":")
        mqtt.username_pw_set(user, password)
        if tls:
            mqtt.tls_set_context(tls)
        mqtt.on_socket_open = lambda _client, _data, sock: loop.add_reader(sock.fileno(), self._read)
        mqtt.on_socket_close = lambda _client, _data, sock: _forget(loop, sock)
        mqtt.on_connect = lambda _client, _data, _flags, reason, _properties: self._accepted.set_result(
            reason
        )
        mqtt.on_message = lambda _client, _data, message: self._receive(message)

    @property
    def connected(self) -> bool:
        return self._mqtt.is_connected()

    async def connect(self, host: str, port: int) -> None:
        self._accepted = self._loop.create_future()
        try:
            self._mqtt.connect(host, port, keepalive=300)
            reason = await asyncio.wait_for(self._accepted, 60)
        except OSError as error:
            raise Unavailable(f"cannot reach MQTT at {host}:{port}: {error}; check --mqtt-port") from None
        if reason.is_failure:
            raise Unavailable(f"the server refused {self.machine.name}: {reason}")
        self._mqtt.subscribe([(f"{self._jobs}/notify-next", 1), (f"devices/{self.machine.name}/commands", 1)])
        self._send(f"{self._jobs}/start-next", {})

    def report(self, now: int, seconds: float) -> None:
        readings = {"ts": now // MILLISECOND, **self.machine.measure(now, seconds)}
        self._send(f"devices/{self.machine.name}/telemetry", readings, qos=0)

    def keep_alive(self) -> None:
        self._mqtt.loop_misc()
        self._flush()

    def close(self) -> None:
        if self._installing:
            self._installing.cancel()
        if self._mqtt.socket():
            self._mqtt.disconnect()

    def _read(self) -> None:
        """Paho reads one packet at a time, and the loop cannot see those that TLS has already taken in."""
        self._mqtt.loop_read()
        while isinstance(sock := self._mqtt.socket(), ssl.SSLSocket) and sock.pending():
            self._mqtt.loop_read()
        self._flush()

    def _flush(self) -> None:
        if self._mqtt.want_write():
            self._mqtt.loop_write()

    def _send(self, topic: str, message: dict[str, Any], qos: int = 1) -> None:
        self._mqtt.publish(topic, json.dumps(message), qos)

    def _receive(self, message: MQTTMessage) -> None:
        content = json.loads(message.payload)
        if message.topic.endswith("/commands"):
            self._send(f"{message.topic}/{content['id']}/status", {"status": "succeeded"})
        elif "execution" in content and self._installing is None:
            if message.topic.endswith("/notify-next"):
                self._send(f"{self._jobs}/start-next", {})
            else:
                self._installing = asyncio.create_task(self._update(content["execution"]))

    async def _update(self, execution: dict[str, Any]) -> None:
        try:
            await self._install(execution["jobDocument"])
            outcome: dict[str, Any] = {"status": "SUCCEEDED"}
            self.updates += 1
        except (httpx.HTTPError, ValueError) as error:
            outcome = {"status": "FAILED", "statusDetails": {"reason": str(error)[:200]}}
        self._installing = None
        self._send(f"{self._jobs}/{execution['jobId']}/update", outcome)
        self._send(f"{self._jobs}/start-next", {})

    async def _install(self, document: dict[str, Any]) -> None:
        """An artifact that is JSON with a number `heat` makes the machine run that much hotter."""
        heat, version = 0.0, document.get("version")
        if isinstance(artifact := document.get("artifact"), dict) and "sha256" in artifact:
            content = await self._download(artifact["url"])
            if hashlib.sha256(content).hexdigest() != artifact["sha256"]:
                raise ValueError("the download does not match its hash")
            version = artifact.get("version")
            with suppress(ValueError, KeyError, TypeError):
                heat = float(json.loads(content)["heat"])
        await asyncio.sleep(self._install_time)
        self.machine.release_heat = heat
        if version is not None:
            reported = {"state": {"reported": {"version": version}}}
            self._send(f"$aws/things/{self.machine.name}/shadow/update", reported)
