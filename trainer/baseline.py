"""The healthy measurements that every model is fitted to."""

from dataclasses import dataclass

from agent.measurements import Measurement
from agent.models.bundle import Scope


@dataclass(frozen=True, slots=True)
class Baseline:
    """A bounded, evenly thinned sample of the running machine, in time order."""

    scope: Scope
    measurements: tuple[Measurement, ...]
