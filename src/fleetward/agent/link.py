"""The MQTT connection: it reconnects by itself, and matches replies to requests."""

import json
import logging
import queue
import random
import secrets
import ssl
import sys
import threading
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from fleetward.agent.config import Config

log = logging.getLogger(__name__)

LONGEST_RETRY = 120
REPLY_TIMEOUT = 30
IN_FLIGHT = 200

Message = dict[str, Any]


class Stopping(Exception):
    """Unwinds a thread when the agent is told to stop."""


class Rejected(Exception):
    """The server refused a request."""


class Link:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.stopping = threading.Event()
        self._connected = threading.Event()
        self._handlers: dict[str, Callable[[Message], None]] = {}
        self._replies: dict[str, queue.SimpleQueue[tuple[bool, Message] | None]] = {}
        self.on_connect: list[Callable[[], None]] = []
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=config.device)
        if config.token:
            user, _, password = config.token.partition(":")
            client.username_pw_set(user, password)
        if config.tls:
            context = ssl.create_default_context(cafile=config.ca)
            if config.certificate:
                context.load_cert_chain(config.certificate, config.private_key)
            client.tls_set_context(context)
        # Each device waits its own time, so that a fleet does not come back all at once.
        jitter = random.uniform(1, 2)
        client.reconnect_delay_set(config.first_retry * jitter, LONGEST_RETRY * jitter / 2)  # type: ignore[arg-type]
        client.max_inflight_messages_set(IN_FLIGHT)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message

    def subscribe(self, topic: str, handler: Callable[[Message], None]) -> None:
        """Call it before `start`. The handler runs on the network thread, so it must not block."""
        self._handlers[topic] = handler

    def start(self) -> None:
        self._client.connect_async(self._config.host, self._config.port)
        self._client.loop_start()

    def stop(self) -> None:
        self.stopping.set()
        self._abandon_requests()
        self._client.disconnect()
        self._client.loop_stop()

    def pause(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Stopping

    def publish(self, topic: str, *payloads: bytes) -> None:
        """Returns once the server has acknowledged each message, however long that takes."""
        self._await_connection()
        for sent in [self._client.publish(topic, payload, qos=1) for payload in payloads]:
            # paho keeps the message and sends it again after a reconnection, even if this attempt failed.
            sent.rc = MQTTErrorCode.MQTT_ERR_SUCCESS
            while not sent.is_published():
                sent.wait_for_publish(0.5)
                self.pause(0)

    def request(self, topic: str, body: Message) -> Message:
        """Asks again until the server answers."""
        while True:
            self._await_connection()
            token = secrets.token_hex(8)
            replies = self._replies.setdefault(token, queue.SimpleQueue())
            self._client.publish(topic, json.dumps({**body, "clientToken": token}))
            try:
                reply = replies.get(timeout=REPLY_TIMEOUT)
            except queue.Empty:
                reply = None
            del self._replies[token]
            if reply:
                accepted, message = reply
                if accepted:
                    return message
                if message.get("code") not in ("InternalError", "RequestThrottled"):
                    raise Rejected(message.get("message"))
            self.pause(self._config.first_retry)

    def _await_connection(self) -> None:
        self.pause(0)
        while not self._connected.wait(0.5):
            self.pause(0)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            log.error(
                "the server refused the connection (%s); check the device's name and credential", reason
            )
            return
        log.info("connected to %s:%d", self._config.host, self._config.port)
        client.subscribe([(topic, 1) for topic in self._handlers])
        self._connected.set()
        for callback in self.on_connect:
            callback()

    def _on_connect_fail(self, *_: Any) -> None:
        """paho calls this while it handles the error, and passes none."""
        error = sys.exception()
        untrusted = isinstance(error, ssl.SSLCertVerificationError)
        advice = "; check FLEETWARD_AGENT_CA, and that the certificate has this host's name" * untrusted
        log.warning("cannot reach %s:%d: %s%s", self._config.host, self._config.port, error, advice)

    def _on_disconnect(self, *_: Any) -> None:
        if self._connected.is_set() and not self.stopping.is_set():
            log.warning("lost the connection")
        self._connected.clear()
        self._abandon_requests()

    def _abandon_requests(self) -> None:
        for replies in list(self._replies.values()):
            replies.put(None)

    def _on_message(self, _client: Client, _data: Any, received: MQTTMessage) -> None:
        try:
            message = json.loads(received.payload)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            log.warning("ignored a message on %s that is not a JSON object", received.topic)
        elif handler := self._handlers.get(received.topic):
            handler(message)
        elif replies := self._replies.get(str(message.get("clientToken"))):
            replies.put((received.topic.endswith("/accepted"), message))
