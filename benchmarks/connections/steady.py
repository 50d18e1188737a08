"""A well-behaved device, whose waits show what other work does to ingest."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from tests.mqtt.peers import bare, puback, publish, stored

_MOST_MESSAGES = 120_000


@contextmanager
def steady(server):
    """One device publishes every 10 ms. Gives the list of each message's time and wait for its PUBACK."""
    stop, waits = threading.Event(), []

    def send():
        with bare(server, "steady") as peer:
            while not stop.wait(0.01) and len(waits) < _MOST_MESSAGES:
                began = time.time()
                peer.send(publish("devices/steady/telemetry", f'{{"n":{len(waits)}}}'))
                assert peer.read() == puback(1)
                waits.append((began, time.time() - began))

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            yield waits
        finally:
            stop.set()
    sending.result()
    assert [value for _, value in stored(server, "steady", "n")] == list(range(len(waits)))


def latencies(waits, began, ended):
    """The median, 99th percentile and longest of those in a span of time, in milliseconds."""
    during = np.array([wait for at, wait in waits if began <= at + wait and at <= ended]) * 1_000
    return [f"{np.percentile(during, percent):,.0f}" for percent in (50, 99, 100)]
