"""What the monitor is told about the machine, from a config file or from options."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import msgspec

from agent.bearings import FaultOrders
from firmware_bridge.errors import InputError

_Health = Annotated[float, msgspec.Meta(gt=0, lt=1)]

MIN_RPM = 10
"""A slower shaft counts as standing still."""
MAX_RPM = 200_000
MAX_SECONDS = 60.0
DEFAULT_SECONDS = 1.0
DEFAULT_CONFIRM_S = 120.0


class Thresholds(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Whatever is left out comes from the model, or from the defaults."""

    warning_below: _Health | None = None
    alarm_below: _Health | None = None
    envelope_sensitivity: Annotated[float, msgspec.Meta(ge=0.1, le=10)] | None = None
    stopped_below_g: Annotated[float, msgspec.Meta(ge=0)] | None = None

    def floor_g(self, default_g: float) -> float:
        return default_g if self.stopped_below_g is None else self.stopped_below_g


@dataclass(frozen=True, slots=True, kw_only=True)
class ChannelSetup:
    name: str = ""
    orders: FaultOrders | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """Speed, bearings and channel names override the bundle's."""

    device: str | None = None
    channels: tuple[ChannelSetup, ...] = ()
    """In the source's order. Empty: as many as the signal has, each like `every_channel`."""
    every_channel: ChannelSetup = field(default_factory=ChannelSetup)
    rpm: float | None = None
    """The speed of blocks that carry none."""
    speed_is_measured: bool = False
    """The speed comes with the blocks, from the drive; without it nothing is judged."""
    seconds: float | None = None
    confirm_s: float = DEFAULT_CONFIRM_S
    zone_limits_mm_s: tuple[float, float, float] | None = None
    features: bool = False

    def channel_setups(self, count: int, names: Sequence[str] = ()) -> tuple[ChannelSetup, ...]:
        """One for each channel of a signal, named by this setup, `names`, or its position."""
        channels = self.channels or (self.every_channel,) * count
        if len(channels) != count:
            raise InputError(
                f"the config has {len(channels)} [[channel]] table(s), but there are {count}"
                " channel(s). Give one table for each channel, in the source's order."
            )
        defaults = names or [str(index + 1) for index in range(count)]
        return tuple(
            replace(channel, name=channel.name or default)
            for channel, default in zip(channels, defaults, strict=True)
        )
