"""Persistence: when evidence becomes a standing level, and when that level is let go."""

from dataclasses import dataclass

from agent.readings import STANDING_CODES, Standing

ENTER_MEASUREMENTS = 3
LEAVE_MEASUREMENTS: dict[Standing, int] = {"warning": 30, "alarm": 120}
LEAVE_PER_CONFIRM = 30
"""Leaving takes this many times `confirm_s`: a spalled bearing often grows quieter for a while."""
_ENTER_DRAIN = 3
_LEAVE_DRAIN = 60


@dataclass(slots=True)
class _Run:
    """How long something has held: measurements in a row, and seconds on balance.

    A lapse restarts the count but only drains the seconds, so one quiet measurement does not
    undo two minutes of evidence, while bursts with pauses between them never add up.
    """

    drain: int
    measurements: int = 0
    seconds: float = 0.0

    def add(self, holds: bool, seconds: float) -> None:
        self.measurements = self.measurements + 1 if holds else 0
        self.seconds = max(self.seconds + (seconds if holds else -self.drain * seconds), 0)

    def reached(self, measurements: int, seconds: float) -> bool:
        return self.measurements >= measurements and self.seconds >= seconds - 1e-6


class Persistence:
    """The standing level of one channel. Time is running time, counted from the samples."""

    def __init__(self, confirm_s: float, standing: Standing | None = None) -> None:
        self.standing = standing
        self._confirm_s = confirm_s
        self._toward: dict[Standing, _Run] = {
            level: _Run(_ENTER_DRAIN) for level in LEAVE_MEASUREMENTS
        }
        self._easing = _Run(_LEAVE_DRAIN)
        self._eased_to: Standing = "normal"

    @property
    def is_raised(self) -> bool:
        return self.standing in ("warning", "alarm")

    def update(self, indicated: Standing, supported: Standing | None, seconds: float) -> None:
        """Take one measurement into account.

        `indicated` is the level that its evidence calls for. `supported` is the highest level
        that it leaves plausible, or None where it cannot speak for the bearing's health.
        """
        for level, run in self._toward.items():
            run.add(STANDING_CODES[indicated] >= STANDING_CODES[level], seconds)
            is_higher = STANDING_CODES[level] > STANDING_CODES[self.standing or "normal"]
            if is_higher and run.reached(ENTER_MEASUREMENTS, self._confirm_s):
                self._move(level)
            elif not is_higher:
                run.seconds = 0.0
        if supported is None:
            return
        if self.standing is None:
            self.standing = "normal"
        is_lower = STANDING_CODES[supported] < STANDING_CODES[self.standing]
        self._easing.add(is_lower, seconds)
        if not is_lower:
            self._eased_to = "normal"
            return
        self._eased_to = max(self._eased_to, supported, key=STANDING_CODES.__getitem__)
        leave_s = LEAVE_PER_CONFIRM * self._confirm_s
        if self._easing.reached(LEAVE_MEASUREMENTS[self.standing], leave_s):
            self._move(self._eased_to)

    def _move(self, level: Standing) -> None:
        self.standing, self._easing, self._eased_to = level, _Run(_LEAVE_DRAIN), "normal"
