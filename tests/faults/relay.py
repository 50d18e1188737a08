"""TCP relays on loopback."""

import asyncio
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import uvloop

LOOPBACK = "127.0.0.1"


class Relays:
    def __init__(self):
        self._loop, self._listeners, self._links = uvloop.new_event_loop(), [], {}
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def to(self, choose_port):
        """Returns a port, each of whose connections goes to `choose_port()`."""

        async def listen():
            server = await asyncio.start_server(lambda *ends: self._join(choose_port(), *ends), LOOPBACK, 0)
            self._listeners.append(server)
            return server.sockets[0].getsockname()[1]

        return asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def hang_up(self, *ports):
        """Ends the connections to these ports."""
        for task, port in self._links.copy().items():
            if port in ports:
                self._loop.call_soon_threadsafe(task.cancel)

    def close(self):
        async def end():
            for listener in self._listeners:
                listener.close()
            for task in (tasks := list(self._links)):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _join(self, port, reader, writer):
        self._links[asyncio.current_task()], writers = port, [writer]
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
            writers.append(far_writer)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        del self._links[asyncio.current_task()]
        for each in writers:
            each.close()

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()


class Cable:
    """Relays to some ports, in a process of its own. While it is cut, bytes wait and nobody is told."""

    def __init__(self, *ports):
        command = [sys.executable, __file__, *map(str, ports)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        #: The port of the relay to each.
        self.ports = dict(zip(ports, map(int, self._process.stdout.readline().split()), strict=True))

    def cut(self):
        self._process.send_signal(signal.SIGSTOP)

    def mend(self):
        self._process.send_signal(signal.SIGCONT)

    def close(self):
        self._process.kill()
        self._process.communicate()


if __name__ == "__main__":
    relays = Relays()
    print(*(relays.to(lambda port=port: int(port)) for port in sys.argv[1:]), flush=True)
    sys.stdin.read()
