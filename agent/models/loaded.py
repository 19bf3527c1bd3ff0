"""A bundle made ready to run, with the setup's overrides applied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from agent.bearings import FaultOrders
from agent.models.bundle import Bundle, Scope
from agent.models.health import HealthModel
from agent.models.state import StateModel
from agent.setup import ChannelSetup
from agent.verdict.channel import ChannelModels
from agent.verdict.diagnosis import Diagnoser
from agent.verdict.sensor import DEFAULT_STOPPED_BELOW_G
from firmware_bridge.errors import InputError


@dataclass(frozen=True, slots=True)
class LoadedModels:
    """Keeps nothing of the bundle that the models do not need."""

    id: str | None
    scope: Scope | None
    state: StateModel | None
    channels: tuple[ChannelModels, ...]


def load_models(
    bundle: Bundle | None, channels: Sequence[ChannelSetup], learning: Collection[int] = ()
) -> LoadedModels:
    """Channels whose index is in `learning` get no trained models."""
    if bundle is None:
        return LoadedModels(None, None, None, tuple(untrained(channel) for channel in channels))
    try:
        state = bundle.sections.get("state")
        return LoadedModels(
            bundle.id,
            bundle.scope,
            StateModel(state) if state else None,
            tuple(
                untrained(channel, bundle.scope.channels[index].orders)
                if index in learning
                else _trained(channel, bundle, index)
                for index, channel in enumerate(channels)
            ),
        )
    except (KeyError, msgspec.ValidationError) as cause:
        raise InputError(f"the model is incomplete ({cause}). Train it again.") from cause


def untrained(channel: ChannelSetup, orders: FaultOrders | None = None) -> ChannelModels:
    """What can be said of a channel on its first day."""
    orders = channel.orders or orders
    thresholds = channel.thresholds
    return ChannelModels(
        orders,
        thresholds,
        thresholds.floor_g(DEFAULT_STOPPED_BELOW_G),
        None,
        Diagnoser(orders, None, thresholds.envelope_sensitivity or 1.0) if orders else None,
    )


def _trained(channel: ChannelSetup, bundle: Bundle, index: int) -> ChannelModels:
    trained = bundle.scope.channels[index]
    orders = channel.orders or trained.orders
    thresholds = channel.thresholds
    health = bundle.sections.get(f"health/{index}")
    envelope = bundle.sections.get(f"envelope/{index}")
    return ChannelModels(
        orders,
        thresholds,
        thresholds.floor_g(trained.stopped_below_g),
        HealthModel(health) if health else None,
        Diagnoser(orders, envelope, thresholds.envelope_sensitivity or 1.0) if orders else None,
        None if thresholds.stopped_below_g == 0 else trained.signature,
    )
