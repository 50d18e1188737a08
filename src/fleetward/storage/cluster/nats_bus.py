"""The bus between nodes, on NATS. Messages are sealed, so NATS needs to be neither private nor trusted."""

import asyncio
import logging
import pickle
import threading
from contextlib import suppress
from itertools import groupby
from typing import Any

from cryptography.exceptions import InvalidTag
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error, SlowConsumerError

from fleetward.errors import Unavailable
from fleetward.storage.bus import RECONNECTED, Bus
from fleetward.storage.secrets import Secrets

logger = logging.getLogger(__name__)

#: Seconds for which a server that starts waits for NATS.
CONNECT_TIMEOUT = 10
#: Bytes that may wait to be sent, and to be read. Beyond that, messages are lost.
MAX_PENDING = 1 << 30
# A message that is too long for NATS goes in pieces, each behind one of these bytes.
_FIRST, _LAST = 1, 2


class NatsBus(Bus):
    def __init__(self, url: str, node: int, cluster: str, secrets: Secrets) -> None:
        super().__init__(node)
        self._secrets = secrets
        self._prefix = f"fleetward.{cluster}"
        self._client = Client()
        self._trouble = "no answer"
        self._outbox: list[tuple[int | None, str, bytes]] = []
        self._outbox_bytes = 0
        self._outbox_lock = threading.Lock()
        self._pieces: dict[str, list[bytes]] = {}
        # Not uvloop, which raises where the client writes to a connection that it has just lost.
        self._loop, self._filled = asyncio.SelectorEventLoop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_forever, name="bus", daemon=True)
        self._thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self._connect(url), self._loop).result()
        except (Error, OSError) as error:
            self._end_loop()
            raise Unavailable(f"cannot reach NATS: {str(error) or self._trouble}") from None

    def outage(self) -> str | None:
        return None if self._client.is_connected else f"cannot reach NATS: {self._trouble}"

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        self._end_loop()

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _forward(self, node: int | None, subject: str, message: Any) -> None:
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._outbox_lock:
            if not self._client.is_connected or self._outbox_bytes > MAX_PENDING:
                return
            self._outbox.append((node, subject, pickled))
            self._outbox_bytes += len(pickled)
            if len(self._outbox) == 1:
                self._loop.call_soon_threadsafe(self._filled.set)

    async def _connect(self, url: str) -> None:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            await self._client.connect(
                url.split(","),
                name=f"fleetward node {self._node}",
                no_echo=True,
                max_reconnect_attempts=-1,
                reconnect_time_wait=1,
                ping_interval=3,
                max_outstanding_pings=3,
                error_cb=self._note_error,
                reconnected_cb=self._note_loss,
            )
            for target in ("all", self._node):
                await self._client.subscribe(
                    f"{self._prefix}.{target}.*", cb=self._receive, pending_bytes_limit=MAX_PENDING
                )
            await self._client.flush()
        self._sender = asyncio.create_task(self._send_all())

    async def _disconnect(self) -> None:
        self._sender.cancel()
        with suppress(Error, OSError):
            async with asyncio.timeout(2):
                await self._send_waiting()
        with suppress(Error, OSError):
            await self._client.close()

    async def _note_error(self, error: Exception) -> None:
        self._trouble = str(error) or type(error).__name__
        if isinstance(error, SlowConsumerError):
            self._deliver(RECONNECTED, None)

    async def _note_loss(self) -> None:
        """The others may have missed this node's messages, as it may have missed theirs."""
        self.publish(RECONNECTED)

    async def _send_all(self) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            with suppress(Error, OSError):  # the connection is lost, and its return will be announced
                await self._send_waiting()

    async def _send_waiting(self) -> None:
        with self._outbox_lock:
            waiting, self._outbox, self._outbox_bytes = self._outbox, [], 0
        size = self._client.max_payload - 1
        for node, messages in groupby(waiting, key=lambda each: each[0]):
            sealed = self._secrets.seal([message[1:] for message in messages])
            for start in range(0, len(sealed), size):
                flags = _FIRST * (start == 0) | _LAST * (start + size >= len(sealed))
                subject = f"{self._prefix}.{'all' if node is None else node}.{self._node}"
                await self._client.publish(subject, bytes([flags]) + sealed[start : start + size])

    async def _receive(self, piece: Msg) -> None:
        flags, earlier = piece.data[0], self._pieces.pop(piece.subject, [])
        pieces = [] if flags & _FIRST else earlier
        pieces.append(piece.data[1:])
        if not flags & _LAST:
            self._pieces[piece.subject] = pieces
            return
        try:
            messages = self._secrets.unseal(b"".join(pieces))
        except (InvalidTag, ValueError):
            logger.warning("a message on the bus was incomplete, or not from this cluster")
            return
        for subject, pickled in messages:
            try:
                self._deliver(subject, pickle.loads(pickled))
            except Exception:
                logger.exception("a subscriber of %r failed", subject)
