"""`bearingwatch commission`: what the automatic training unit runs."""

from pathlib import Path

import click

from agent.cli.options import PATH


@click.command("commission")
@click.argument("config_path", metavar="CONFIG", type=PATH)
def command(config_path: Path) -> None:
    """Train and deploy, if the agent's baseline is complete and sound.

    It declines a baseline that shows a fault, is trending, lies in zone C or D, or could not be
    checked for faults. The model and its report are left in the data folder.
    """
    from agent.config import load_config
    from trainer.commissioning import commission

    click.echo(commission(load_config(config_path)) or "No complete baseline waits for training.")
