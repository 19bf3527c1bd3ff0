import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With BEARINGWATCH_NO_SKIPS set, a test that lacks something fails instead of skipping."""
    report = yield
    if report.skipped and os.environ.get("BEARINGWATCH_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = os.environ.get("BEARINGWATCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real recordings: point BEARINGWATCH_DATA at them")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the installed command to its end."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "agent", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run
