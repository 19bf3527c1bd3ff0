"""What to do about a level, in one line."""

from agent.readings import Fault, Level


def advice(level: Level, fault: Fault | None, elsewhere: str | None) -> str:
    """`elsewhere` is another channel that shows the same fault more strongly."""
    if level not in ("warning", "alarm"):
        return "Nothing to do."
    if elsewhere is not None:
        return f"The fault is strongest at channel {elsewhere}: inspect that bearing first."
    if fault is None and level == "warning":
        return "Check lubrication, mounting and process (such as cavitation), and watch the trend."
    if fault is None:
        return "Inspect the machine now: bearing, lubrication, mounting and process."
    if level == "warning":
        return "Inspect the bearing at the next stop, and have a spare ready."
    return "Replace the bearing at the first chance; stop the machine if it runs hot or loud."
