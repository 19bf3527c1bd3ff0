"""The commands that a technician needs next, ready to paste."""

import shlex
from pathlib import Path

from agent.config import Config

_INSTALLED_CONFIGS = Path("/etc/bearingwatch")


def start_command(config_path: Path, again: bool) -> str:
    if config_path.resolve().parent == _INSTALLED_CONFIGS:
        unit = shlex.quote(f"bearingwatch@{config_path.resolve().stem}")
        return f"sudo systemctl {'restart' if again else 'start'} {unit}"
    command = f"bearingwatch run {shlex.quote(str(config_path))}"
    return f"{command}  # stop it first: the config has changed" if again else command


def training_commands(config: Config, config_path: Path) -> list[str]:
    """From a complete baseline to a running model."""
    is_installed = config_path.resolve().parent == _INSTALLED_CONFIGS
    program = "sudo bearingwatch" if is_installed else "bearingwatch"
    path = shlex.quote(str(config_path.absolute()))
    bundle = shlex.quote(str(config.device.model or f"{config.device.id}.bundle"))
    train = f"{program} train --config {path} --out {bundle}"
    if config.device.model:
        return [f"{train}  # then restart the agent"]
    return [train, f"{program} deploy {path} {bundle}"]
