"""python -m benchmarks.speed"""

import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from benchmarks.speed import commands, formats, stages, whole_agent
from benchmarks.speed.bench import Bench

_PARTS: dict[str, Callable[[Bench], None]] = {
    "agent": whole_agent.beside_plain,
    "inputs": whole_agent.on_other_inputs,
    "stages": stages.beside_peers,
    "start": commands.start_up,
    "formats": formats.each_format,
    "train": commands.train,
    "study": commands.study,
    "store": commands.store,
}


@click.command()
@click.option("--only", type=click.Choice(_PARTS), multiple=True, default=tuple(_PARTS))
def main(only: tuple[str, ...]) -> None:
    """Measure CPU time and memory, and print the tables. Linux only."""
    click.echo(f"{platform.machine()}, Python {platform.python_version()}, numpy {np.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for part in only:
            click.echo(f"\n## {part}")
            _PARTS[part](bench)


main()
