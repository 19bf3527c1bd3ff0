"""The install script, into a scratch root. A stand-in for `python3 -m venv` keeps it offline."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agent.config import load_config

SCRIPT = Path(__file__).parents[2] / "systemd/install.sh"
PYTHON = f"""#!/bin/sh
[ "$2" = venv ] || exec "{sys.executable}" "$@"
mkdir "$3/bin" && cd "$3/bin"
printf '#!/bin/sh\\n' > pip
printf '#!/bin/sh\\nexec "{sys.executable}" -m agent "$@"\\n' > bearingwatch
chmod +x pip bearingwatch
"""

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("systemd-sysusers"), reason="needs root and systemd"
)


def test_an_upgrade_keeps_config_and_data_and_a_failed_one_changes_nothing(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (tmp_path / "python3").write_text(PYTHON)
    (tmp_path / "python3").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def install(answer=""):
        command = [SCRIPT, "--root", root]
        return subprocess.run(command, input=answer, env=env, text=True, capture_output=True)

    assert install("../pump\n").returncode == 2
    assert install("pump-7\n").returncode == 0
    path, current = root / "etc/bearingwatch/pump-7.toml", root / "opt/bearingwatch/current"
    device = load_config(path).device
    assert (device.id, device.data_dir) == ("pump-7", root / "var/lib/bearingwatch/pump-7")
    assert device.data_dir.stat().st_uid != 0
    assert (
        (root / "etc/systemd/system/multi-user.target.wants")
        .joinpath("bearingwatch@pump-7.service")
        .is_symlink()
    )

    edited = path.read_text().replace("# rpm", "rpm")
    path.write_text(edited)
    (device.data_dir / "model.bundle").write_text("kept")
    first = current.resolve()
    assert install().returncode == 0
    second = current.resolve()
    assert second != first
    assert (path.read_text(), (device.data_dir / "model.bundle").read_text()) == (edited, "kept")

    path.write_text(edited + "hots = 1\n")
    assert "unknown key mqtt.hots" in install().stderr
    assert current.resolve() == second
    assert set(current.with_name("releases").iterdir()) == {first, second}
