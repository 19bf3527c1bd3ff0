"""How long steps of training tell where they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]
"""Called with the share of a step that is done, from 0 to 1."""


def silent(share: float) -> None:
    """The progress of a step that nobody watches."""
