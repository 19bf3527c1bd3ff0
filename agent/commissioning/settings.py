"""The config's `[learning]` section."""

from typing import Annotated

import msgspec

DAY_S = 86_400


class LearningSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    days: Annotated[float, msgspec.Meta(gt=0, le=365)] = 7.0
    """Running time that the baseline is spread over. Stops and sensor faults do not count."""
    measurements: Annotated[int, msgspec.Meta(ge=20, le=10_000)] = 500
    """How many measurements of that time are kept."""
    max_mb: Annotated[float, msgspec.Meta(ge=1, le=100_000)] = 200.0
    """Fewer are kept, still evenly spread, where they would take more room than this."""

    @property
    def running_s(self) -> float:
        return self.days * DAY_S
