"""What users can choose about the state model."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

StateInput: TypeAlias = Literal["auto", "time", "spectrum", "bands", "envelope"]
PresetName: TypeAlias = Literal["compact", "paper-time", "paper-spectrum"]


@dataclass(frozen=True, slots=True)
class StateOptions:
    input: StateInput = "auto"
    """`auto`: a paper preset's own; else the envelope if the speed allows, or the bands."""
    preset: PresetName = "compact"
    fine_tune: bool = True
    """After the auto-encoder, train the encoder to pull each state's codes together."""
    epochs: int | None = None
    """Rounds of each training stage, in place of the preset's."""
