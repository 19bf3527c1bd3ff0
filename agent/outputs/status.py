"""What the agent says about itself on the `status` topic."""

import msgspec

from agent.readings import SCHEMA_VERSION, SensorStatus


class AgentStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The measuring side's share of the status."""

    model: str | None = None
    runtime: str | None = None
    sensor: SensorStatus | None = None
    sensor_problem: str | None = None
    diagnosis_off: str | None = None
    learning_progress: float | None = None
    """From 0 to 1 while a baseline is collected."""
    paused: bool = False
    gaps: int = 0
    dropped_samples: int = 0
    shed_measurements: int = 0


class Status(AgentStatus, frozen=True, kw_only=True):
    """Whether the agent runs, what it runs, and what it has held back or lost."""

    schema: int = SCHEMA_VERSION
    device: str
    online: bool
    version: str
    epoch: int
    backlog: int
    dropped_readings: int
    dropped_events: int
    store_problem: str | None


class Will(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The status that the broker publishes for an agent that vanished."""

    schema: int = SCHEMA_VERSION
    device: str
    online: bool = False
    version: str


class OutputState(msgspec.Struct, frozen=True, kw_only=True):
    """How delivery is going, for the log and the technician's tools."""

    connected: bool
    cause: str | None
    """Why readings do not reach the broker, with the mend."""
    backlog: int
    dropped_readings: int
    dropped_events: int
    store_problem: str | None
