"""Speed, bearings and channel names, as the config and the model in force give them together."""

from dataclasses import replace

from agent.commissioning.commission import Commission
from agent.config import Config
from agent.monitor import Monitor


def known_machine(config: Config) -> Monitor:
    """A monitor to ask, not to run: no network is loaded. InputError if the model is unusable."""
    bundle = Commission(config).open_model()
    return Monitor(config.monitor_setup(), bundle and replace(bundle, sections={}))
