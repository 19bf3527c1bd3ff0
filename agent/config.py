"""The TOML config: its sections, and a strict reader."""

import difflib
import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from agent.bearings import FaultOrders, Geometry, catalogue_orders, checked_orders, parse_orders
from agent.commissioning.settings import LearningSettings
from agent.outputs.settings import (
    CaptureSettings,
    MqttSettings,
    SparkplugSettings,
    StoreSettings,
    check_id,
)
from agent.setup import (
    DEFAULT_CONFIRM_S,
    MAX_RPM,
    MAX_SECONDS,
    MIN_RPM,
    ChannelSetup,
    Setup,
    Thresholds,
)
from agent.verdict.zones import ZONE_LIMITS_MM_S, IsoClass
from firmware_bridge.errors import InputError
from firmware_bridge.limits import MAX_CHANNELS
from firmware_bridge.sources.settings import SourceSettings

MAX_CONFIG_BYTES = 2**20

_Positive = Annotated[float, msgspec.Meta(gt=0)]
_Rpm = Annotated[float, msgspec.Meta(ge=MIN_RPM, le=MAX_RPM)]


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class DeviceSettings(_Table, frozen=True, kw_only=True):
    id: str
    data_dir: Path
    model: Path | None = None

    def __post_init__(self) -> None:
        check_id(self.id, "device.id")


class MachineSettings(_Table, frozen=True, kw_only=True):
    rpm: _Rpm | None = None
    speed_topic: str | None = None
    speed_field: str | None = None
    speed_scale: _Positive = 1.0
    speed_stale_s: _Positive = 60.0
    max_rpm: _Rpm = 30_000.0
    iso_class: IsoClass | None = None
    zone_limits_mm_s: tuple[_Positive, _Positive, _Positive] | None = None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=MAX_SECONDS)] | None = None

    def __post_init__(self) -> None:
        topic, limits = self.speed_topic, self.zone_limits_mm_s
        if topic is not None and self.rpm is not None:
            raise ValueError("give rpm for a fixed speed or speed_topic for a drive, not both")
        if topic is not None and not re.fullmatch(r"[^+#\x00]{1,1024}", topic):
            raise ValueError("speed_topic must be one topic, without the wildcards + and #")
        if topic is None and (self.speed_field is not None or self.speed_scale != 1):
            raise ValueError("speed_field and speed_scale need speed_topic")
        if limits and self.iso_class:
            raise ValueError("give iso_class or zone_limits_mm_s, not both")
        if limits and not limits[0] < limits[1] < limits[2]:
            raise ValueError("zone_limits_mm_s are the A/B, B/C and C/D limits, in rising order")


class LevelSettings(Thresholds, frozen=True, kw_only=True):
    confirm_s: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = DEFAULT_CONFIRM_S


class ChannelSettings(Thresholds, frozen=True, kw_only=True):
    name: str | None = None
    bearing: str | int | None = None
    orders: tuple[float, float, float, float] | str | None = None
    geometry: Geometry | None = None

    def __post_init__(self) -> None:
        if self.name is not None:
            check_id(self.name, "channel.name")
        if sum(way is not None for way in (self.bearing, self.orders, self.geometry)) > 1:
            raise ValueError("give only one of bearing, orders and geometry")
        try:
            self.fault_orders()
        except InputError as cause:
            raise ValueError(str(cause).rstrip(".")) from cause

    def fault_orders(self) -> FaultOrders | None:
        if self.bearing is not None:
            return catalogue_orders(str(self.bearing))
        if isinstance(self.orders, tuple):
            return checked_orders(*self.orders)
        if self.orders is not None:
            return parse_orders(self.orders)
        return self.geometry.orders() if self.geometry else None


class Config(_Table, frozen=True, kw_only=True):
    device: DeviceSettings
    source: SourceSettings
    mqtt: MqttSettings
    machine: MachineSettings = msgspec.field(default_factory=MachineSettings)
    channels: Annotated[tuple[ChannelSettings, ...], msgspec.Meta(max_length=MAX_CHANNELS)] = (
        msgspec.field(name="channel", default=())
    )
    levels: LevelSettings = msgspec.field(default_factory=LevelSettings)
    store: StoreSettings = msgspec.field(default_factory=StoreSettings)
    captures: CaptureSettings = msgspec.field(default_factory=CaptureSettings)
    sparkplug: SparkplugSettings | None = None
    learning: LearningSettings = msgspec.field(default_factory=LearningSettings)

    def __post_init__(self) -> None:
        names = [channel.name or str(index + 1) for index, channel in enumerate(self.channels)]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two channels are called {name!r}; give each its own name")
        for channel in self.channels or [ChannelSettings()]:
            limits = self._thresholds(channel)
            if (limits.alarm_below or 0) >= (limits.warning_below or 1):
                raise ValueError("alarm_below must be under warning_below")

    def monitor_setup(self) -> Setup:
        machine = self.machine
        return Setup(
            device=self.device.id,
            channels=tuple(map(self._channel_setup, self.channels)),
            every_channel=self._channel_setup(ChannelSettings()),
            rpm=machine.rpm,
            speed_is_measured=machine.speed_topic is not None,
            seconds=machine.seconds,
            confirm_s=self.levels.confirm_s,
            zone_limits_mm_s=(
                ZONE_LIMITS_MM_S[machine.iso_class]
                if machine.iso_class
                else machine.zone_limits_mm_s
            ),
            features=self.mqtt.features,
        )

    def _channel_setup(self, channel: ChannelSettings) -> ChannelSetup:
        return ChannelSetup(
            name=channel.name or "",
            orders=channel.fault_orders(),
            thresholds=self._thresholds(channel),
        )

    def _thresholds(self, channel: ChannelSettings) -> Thresholds:
        """A channel's own values go before those under [levels]."""
        stated = {
            key: value
            for table in (self.levels, channel)
            for key in Thresholds.__struct_fields__
            if (value := getattr(table, key)) is not None
        }
        return Thresholds(**stated)


def load_config(path: Path) -> Config:
    """Read and check a config. Relative paths in it start at its folder."""
    folder = path.absolute().parent

    def resolve(kind: type, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise ValueError("expected a path in quotes")
        return folder / Path(value).expanduser()

    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is over 1 MiB, too large for a config. Name the TOML file.")
        tables = tomllib.loads(content.decode("utf-8-sig"), parse_float=_finite)
        return msgspec.convert(tables, Config, dec_hook=resolve)
    except OSError as cause:
        raise InputError(f"cannot read the config {path}: {cause.strerror}.") from cause
    except UnicodeDecodeError as cause:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from cause
    except msgspec.ValidationError as cause:
        raise InputError(f"{path}: {_explain(str(cause), tables)}") from cause
    except ValueError as cause:
        raise InputError(f"{path} is not valid TOML: {cause}.") from cause


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a usable number")
    return number


def _explain(problem: str, tables: dict[str, Any]) -> str:
    """Put a validation error into the config's own terms, with what would have been right."""
    what, _, place = problem.partition(" - at `$.")
    place = place.rstrip("`")
    shown = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", place)
    prefix = f"{shown}." if shown else ""
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", what, re.DOTALL):
        return f"unknown key {prefix}{unknown[1]}. {_hint(unknown[1], _allowed_at(place, tables))}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", what):
        return f"{prefix}{missing[1]} is missing. Add it."
    if choice := re.fullmatch(r"Invalid (?:enum )?value '(.*)'", what, re.DOTALL):
        return f"{shown} cannot be {choice[1]!r}. {_hint(choice[1], _allowed_at(place, tables))}"
    if place == "channel" and isinstance(tables["channel"], dict):
        return "write [[channel]], with double brackets, once for each channel."
    what = what.replace(" | null", "").rstrip(".")
    return f"{shown}: {what}." if shown else f"{what}."


def _hint(given: str, allowed: list[str]) -> str:
    if close := difflib.get_close_matches(given.lower(), allowed, n=1):
        return f"Did you mean {close[0]}?"
    return f"Use one of: {', '.join(allowed)}."


def _allowed_at(place: str, tables: dict[str, Any]) -> list[str]:
    """The keys of the table at a dotted place, or the choices of the key there."""
    from msgspec import inspect

    def unwrap(kind: inspect.Type) -> list[inspect.Type]:
        if isinstance(kind, inspect.UnionType):
            return [inner for member in kind.types for inner in unwrap(member)]
        return unwrap(kind.item_type) if isinstance(kind, inspect.VarTupleType) else [kind]

    kinds = [inspect.type_info(Config)]
    for key in re.findall(r"[a-z_0-9]*[a-z][a-z_0-9]*", place):
        structs = [kind for kind in kinds if isinstance(kind, inspect.StructType)]
        if key == structs[0].tag_field:
            return [str(struct.tag) for struct in structs]
        fields = [field for struct in structs for field in struct.fields]
        kinds = [
            inner for field in fields if field.encode_name == key for inner in unwrap(field.type)
        ]
    allowed: list[str] = []
    for kind in kinds:
        if isinstance(kind, inspect.LiteralType):
            allowed += map(str, kind.values)
        elif isinstance(kind, inspect.StructType) and (
            kind.tag is None or kind.tag == tables["source"].get("kind")
        ):
            allowed += (field.encode_name for field in kind.fields)
    return allowed
