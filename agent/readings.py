"""The records that users receive: readings and events."""

from datetime import UTC, datetime
from typing import Literal, TypeAlias

import msgspec

SCHEMA_VERSION = 1

Standing: TypeAlias = Literal["normal", "warning", "alarm"]
Level: TypeAlias = Literal["unknown", "stopped", "alarm", "warning", "normal", "learning"]
Fault: TypeAlias = Literal["outer_race", "inner_race", "rolling_element", "cage"]
SensorStatus: TypeAlias = Literal["ok", "failure", "function_check", "out_of_spec", "maintenance"]
IsoZone: TypeAlias = Literal["A", "B", "C", "D"]
EventKind: TypeAlias = Literal[
    "level", "fault", "sensor", "speed", "model", "baseline", "relearn", "pause", "capture", "store"
]

STANDING_CODES: dict[Standing, int] = {"normal": 0, "warning": 1, "alarm": 2}


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """What one measurement says about one channel.

    The monitor has no clock and no counter: whoever emits a reading stamps `time`,
    `time_synced`, `valid_for_s`, `epoch` and `seq`.
    """

    schema: int = SCHEMA_VERSION
    device: str
    channel: str
    model: str | None = None
    time: str = ""
    time_synced: bool = False
    valid_for_s: float = 0.0
    epoch: int = 0
    seq: int = 0
    level: Level
    standing: Standing | None = None
    standing_code: int | None = None
    reason: str | None = None
    health: float | None = None
    state: str | None = None
    state_confidence: float | None = None
    fault: Fault | None = None
    source_channel: str | None = None
    sensor: SensorStatus
    iso_zone: IsoZone | None = None
    rpm: float | None = None
    accel_rms_g: float | None = None
    accel_peak_g: float | None = None
    crest: float | None = None
    kurtosis: float | None = None
    velocity_rms_mm_s: float | None = None
    features: dict[str, float] | msgspec.UnsetType | None = msgspec.UNSET
    code: list[float] | msgspec.UnsetType | None = msgspec.UNSET


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """A change worth telling. Whoever emits it stamps `id` and `time`."""

    id: str = ""
    time: str = ""
    channel: str | None
    """Null for an event of the whole device."""
    kind: EventKind
    previous: str | None = msgspec.field(name="from", default=None)
    to: str | None = None
    evidence: str
    advice: str
    historical: bool = False


def iso_time(unix_s: float) -> str:
    """UTC in ISO 8601, to the millisecond."""
    stamp = datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")
    return stamp.replace("+00:00", "Z")
