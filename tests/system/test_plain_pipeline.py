"""The speed benchmark's yardstick must do the agent's job, or the ratio means nothing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


def test_the_plain_pipeline_gives_the_agents_figures_and_verdicts(cli, pump):
    arguments = ["analyze", pump.life, "--model", pump.bundle, "--json"]
    command = [sys.executable, "-m", "benchmarks.speed.plain", *arguments]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    plain = list(map(json.loads, printed.splitlines()))
    ours = list(map(json.loads, cli(*arguments).stdout.splitlines()))

    for one, other in zip(ours, plain, strict=True):
        assert other["health"] == pytest.approx(one["health"], abs=0.01)
        for key in ("accel_rms_g", "crest", "kurtosis", "velocity_rms_mm_s"):
            assert other[key] == pytest.approx(one[key], rel=0.01)
    # Other filters may move the first warning by a measurement or two.
    verdicts = [[(r["level"], r["fault"], r["state"]) for r in rows] for rows in (ours, plain)]
    assert verdicts[0][:20] == verdicts[1][:20]
    assert verdicts[0][-10:] == verdicts[1][-10:]
    assert ("alarm", "outer_race", "outer_race") in verdicts[1]
