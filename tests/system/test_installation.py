"""Installed into clean environments outside the checkout, as users install it."""

import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.agent import Agent, write_config
from tests.support.broker import Broker

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, requirement):
    """Returns the environment's `bearingwatch`."""
    python = folder / "venv/bin/python"
    if not python.exists():
        run(sys.executable, "-m", "venv", "--without-pip", folder / "venv", cwd=folder)
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "--no-compile")
    run(*pip, "--constraint", ROOT / "constraints.txt", requirement, cwd=folder)
    return python.with_name("bearingwatch")


def assert_demo_runs(program, *options):
    screen = run(program, "demo", "--seconds", 3, *options, cwd=program.parent)
    assert screen.index(" normal ") < screen.index(" warning ") < screen.index(" alarm ")
    assert "outer race" in screen
    assert "try your own recording" in screen
    return screen


def test_the_wheel_runs_the_agent_alone_and_the_demo_with_its_extra(pump, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert any(name.endswith(".h") for name in zipfile.ZipFile(wheel).namelist())
    program = install(tmp_path, wheel)

    assert "train" in run(program, "--help", cwd=tmp_path)
    train = [program, "train", pump.healthy, "--out", tmp_path / "a.bundle"]
    refused = subprocess.run(train, capture_output=True, text=True)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "bearingwatch[trainer]" in refused.stderr

    with Broker(tmp_path) as broker:
        subscriber = broker.subscribe()
        source = {"kind": "replay", "files": [pump.life], "speed": 0}
        config = write_config(tmp_path, broker.port, device={"model": pump.bundle}, source=source)
        with Agent(config, launcher=[program]) as agent:
            assert agent.wait() == 0
        subscriber.wait_for("/de/reading", level="alarm", fault="outer_race")

    assert "Mosquitto" in assert_demo_runs(install(tmp_path, f"{wheel}[demo]"))


def test_an_install_from_git_runs_the_demo_on_the_embedded_broker(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    program = install(tmp_path, f"bearingwatch[demo] @ git+file://localhost{quote(str(ROOT))}")
    assert "embedded broker" in assert_demo_runs(program, "--embedded-broker")
