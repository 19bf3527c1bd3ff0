"""The plant's side of the demo: an MQTT subscription, shown on screen."""

import json
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from rich.console import Console
from rich.text import Text

from trainer.demo.broker import HOST

Inbox = queue.Queue[tuple[str, bytes]]

_COLOURS = {"normal": "green", "warning": "yellow", "alarm": "bold red"}
_BAR_CELLS = 20
_MAX_WAITING = 10_000


@contextmanager
def subscription(port: int) -> Iterator[Inbox]:
    inbox: Inbox = queue.Queue(_MAX_WAITING)
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: inbox.put((message.topic, bytes(message.payload)))
    client.connect(HOST, port)
    client.subscribe("bearingwatch/#", qos=1)
    client.loop_start()
    try:
        if not subscribed.wait(30):
            raise click.ClickException("the broker did not accept a subscription.")
        yield inbox
    finally:
        client.disconnect()
        client.loop_stop()


class Screen:
    def __init__(self, console: Console) -> None:
        self.levels: list[str] = []
        self._console = console

    def show(self, topic: str, payload: bytes) -> None:
        message = json.loads(payload)
        if topic.endswith("/reading"):
            self._reading(message)
        elif topic.endswith("/event") and message["kind"] in ("level", "fault"):
            line = f"      event: {message['to']}. {message['evidence']}. {message['advice']}"
            self._console.print(Text(line, style="bold"), soft_wrap=True)

    def _reading(self, reading: dict[str, Any]) -> None:
        level, health = reading["level"], reading["health"]
        if health is None:
            return
        self.levels.append(level)
        bar = ("#" * round(health * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
        line = Text(f"{reading['seq']:>4}  ")
        line.append(f"{level:<8} {bar} health {health:.2f}", style=_COLOURS.get(level, ""))
        line.append(f"  {reading['accel_rms_g']:.2f} g  state {reading['state']}")
        self._console.print(line, soft_wrap=True)
