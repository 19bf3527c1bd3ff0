"""`bearingwatch study`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent.cli.options import PATH, machine_options, reading_options
from firmware_bridge.errors import InputError

if TYPE_CHECKING:
    from agent.setup import Setup
    from firmware_bridge.recordings import ReadOptions


@click.command("study")
@click.argument("recordings", metavar="[RECORDING]...", nargs=-1, type=PATH)
@click.option("--labels", type=PATH, metavar="CSV", help="Columns file, label, [group], [rpm].")
@reading_options
@machine_options
def command(
    recordings: tuple[Path, ...], labels: Path | None, read: "ReadOptions", setup: "Setup"
) -> None:
    """Explore recordings, and compare methods on them, in an HTML report."""
    raise InputError("study is not built yet.")
