import pytest

from firmware_bridge.simulation import Condition, SimulatedMachine, Stage
from tests.support.bundles import made_once, record

CONDITIONS = {
    "normal": Condition(),
    "outer_race": Condition(fault="outer_race", damage=0.6),
    "inner_race": Condition(fault="inner_race", damage=0.6),
}


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    """Two files of 3 s for each of three states, as `<state>_<n>.flac`, and `stopped.flac`."""
    machine = SimulatedMachine(rate_hz=12_800)

    def make(folder):
        for seed, (state, copy) in enumerate((s, n) for s in CONDITIONS for n in (1, 2)):
            record(folder / f"{state}_{copy}.flac", [Stage(3, CONDITIONS[state])], seed, machine)
        record(folder / "stopped.flac", [Stage(1, Condition(rpm=0))], 9, machine)

    return made_once(tmp_path_factory, "shelf", make)
