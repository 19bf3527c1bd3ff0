"""python -m benchmarks.accuracy"""

from pathlib import Path

import click

from benchmarks.accuracy import femto, ims, naming, pump
from benchmarks.accuracy.scores import Scores

_PARTS = ("ims", "femto", "naming", "pump")


@click.command()
@click.option("--only", type=click.Choice(_PARTS), multiple=True, default=_PARTS)
@click.option("--seed", "seeds", type=int, multiple=True, default=(0, 1, 2))
@click.option("--hours", default=24.0, help="Of the healthy pump, with the first seed.")
@click.option("--plot", type=click.Path(path_type=Path), help="A PNG of the IMS run.")
def main(only: tuple[str, ...], seeds: tuple[int, ...], hours: float, plot: Path | None) -> None:
    """Score the shipped defaults through the real monitor, and print the tables."""
    scores = Scores()
    for seed in seeds:
        click.echo(f"seed {seed}", err=True)
        if "ims" in only:
            run = ims.score(scores, seed)
            if plot and seed == seeds[0]:
                ims.plot(run, plot)
        if "femto" in only:
            femto.score(scores, seed)
        if "pump" in only:
            pump.score(scores, seed, hours if seed == seeds[0] else 0)
    if "naming" in only:
        naming.score(scores)
    click.echo(scores.markdown())


main()
