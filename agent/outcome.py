"""What the monitor hands on after each measurement."""

from dataclasses import dataclass

from agent.bearings import FaultOrders
from agent.measurements import Measurement
from agent.readings import Event, Reading


@dataclass(frozen=True, slots=True)
class Outcome:
    """One reading a channel, and the changes that they brought. Neither is stamped yet."""

    measurement: Measurement | None
    """None when there was no signal."""
    readings: tuple[Reading, ...]
    events: tuple[Event, ...] = ()
    rose: bool = False
    """A channel's standing level went up to `warning` or `alarm`."""
    steady: tuple[bool, ...] = ()
    """For each channel: a sound sensor on a machine at steady speed, as a baseline needs."""
    orders: tuple[FaultOrders | None, ...] = ()
    """For each channel, the bearing that it was judged by."""
