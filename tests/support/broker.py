"""A real Mosquitto on loopback, and a subscriber that remembers what it got."""

import getpass
import json
import os
import signal
import socket
import subprocess
import threading
import time
from dataclasses import dataclass

import paho.mqtt.client as mqtt
import pytest

from trainer.demo.broker import find_mosquitto

DEADLINE_S = 60


def wait_until(condition, what="the condition", timeout=DEADLINE_S):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


class Broker:
    """Use as a context manager. `settings` are further lines of mosquitto.conf.

    A second listener, `open_port`, takes anyone: subscribers use it, so that `settings` may ask
    for passwords or certificates on `port`.
    """

    def __init__(self, folder, *settings, running=True):
        self._program = find_mosquitto()
        if self._program is None:
            pytest.skip("needs Mosquitto")
        self.folder = folder / "mosquitto"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._settings = settings
        self._starts_running = running
        self._process = None
        self._subscribers = []
        # Bound but not listening: connections are refused, and no other test is given the port.
        self._reservations = [socket.socket(), socket.socket()]
        for reservation in self._reservations:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
        self.port, self.open_port = (each.getsockname()[1] for each in self._reservations)

    def __enter__(self):
        if self._starts_running:
            self.start()
        return self

    def __exit__(self, *_):
        for subscriber in self._subscribers:
            subscriber.close()
        self.kill()
        for reservation in self._reservations:
            reservation.close()

    def start(self):
        """Start, or start again, and bring every subscriber back. A running agent may be first."""
        lines = [
            # Started by root, Mosquitto would become a user who cannot read the test's files.
            f"user {getpass.getuser()}" if os.geteuid() == 0 else "",
            "per_listener_settings true",
            "max_queued_messages 0",
            f"listener {self.open_port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            *self._settings,
        ]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen([self._program, "-c", config], stdout=log, stderr=log)
        wait_until(self._listens, "Mosquitto to listen")
        for subscriber in self._subscribers:
            subscriber.connect()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def freeze(self):
        """The kernel still accepts connections, but nothing is read."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def subscribe(self, topic="#"):
        subscriber = Subscriber(self.open_port, topic)
        self._subscribers.append(subscriber)
        if self._process:
            subscriber.connect()
        return subscriber

    def publish(self, topic, payload, retain=False, client_id=""):
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id)
        client.connect("127.0.0.1", self.open_port)
        sent = client.publish(topic, payload, qos=1, retain=retain)
        while not sent.is_published():
            assert client.loop() == mqtt.MQTT_ERR_SUCCESS
        client.disconnect()

    def _listens(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    qos: int
    retained: bool
    """It was waiting on the broker when the subscriber came."""


class Subscriber:
    """`messages` holds everything received, in order."""

    def __init__(self, port, topic="#"):
        self.messages = []
        self._port, self._topic = port, topic
        self._client = None

    def connect(self):
        self.close()
        subscribed = threading.Event()
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, got: self.messages.append(
            Message(got.topic, got.payload, got.qos, bool(got.retain))
        )
        client.connect("127.0.0.1", self._port, keepalive=600)
        client.subscribe(self._topic, qos=1)
        client.loop_start()
        self._client = client
        assert subscribed.wait(DEADLINE_S)

    def close(self):
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
            self._client = None

    def payloads(self, suffix):
        """The JSON of each message whose topic ends with `suffix`."""
        return [json.loads(m.payload) for m in self.messages[:] if m.topic.endswith(suffix)]

    def readings(self, channel=None):
        """Live readings."""
        return self.payloads(f"/{channel}/reading" if channel else "/reading")

    def history(self, channel=None):
        batches = self.payloads(f"/{channel}/history" if channel else "/history")
        return [reading for batch in batches for reading in batch]

    def events(self):
        return self.payloads("/event")

    def statuses(self):
        return self.payloads("/status")

    def wait_for(self, suffix, timeout=DEADLINE_S, **fields):
        """The first payload on a topic ending with `suffix` that has these values."""

        def first():
            matches = (p for p in self.payloads(suffix) if fields.items() <= p.items())
            return next(matches, None)

        return wait_until(first, f"{fields} on {suffix}", timeout)
