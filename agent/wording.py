"""Readings and events as one line for people."""

from agent.readings import Event, Reading


def printable(text: str) -> str:
    """Users' text, with whatever a terminal or a log would act on spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def reading_line(reading: Reading) -> str:
    parts = [reading.channel, reading.level]
    if reading.standing in ("warning", "alarm") and reading.standing != reading.level:
        parts.append(f"({reading.standing} stands)")
    if reading.health is not None:
        parts.append(f"health {reading.health:.2f}")
    if reading.state is not None:
        parts.append(f"state {reading.state}")
    if reading.fault is not None:
        parts.append(f"fault {reading.fault}")
    if reading.accel_rms_g is not None:
        parts.append(f"{reading.accel_rms_g:.3g} g RMS")
    if reading.velocity_rms_mm_s is not None:
        zone = f" (zone {reading.iso_zone})" if reading.iso_zone else ""
        parts.append(f"{reading.velocity_rms_mm_s:.3g} mm/s{zone}")
    if reading.sensor != "ok":
        parts.append(f"sensor {reading.sensor}")
    if reading.reason is not None and reading.level != "learning":
        parts.append(reading.reason)
    return printable("  ".join(parts))


def event_line(event: Event) -> str:
    place = "all channels" if event.channel is None else f"channel {event.channel}"
    what = event.to if event.kind == "level" else f"{event.kind} {event.to}"
    return printable(f"{place}  {what}  {event.evidence}. {event.advice}")
