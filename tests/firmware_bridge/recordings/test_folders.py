import pytest

from firmware_bridge.errors import InputError
from firmware_bridge.recordings import list_recordings

SAMPLES = "0.125\t-0.25\n" * 2048


def test_a_folder_stands_for_its_recordings_with_numbers_in_order(tmp_path):
    recordings = ["2004.02.12.10.32.39", "run2.csv", "Run9.wav", "run10.csv"]
    for name in [*recordings, "README.txt", ".DS_Store", "._run2.csv", "a.tdms_index", "a.html"]:
        (tmp_path / name).write_text(SAMPLES)
    (tmp_path / "labels.csv").write_text("File;Label;rpm\n" + "run2.csv;normal;1500\n" * 500)
    (tmp_path / "notes.txt").write_text("Greased on Monday.")
    (tmp_path / "old").mkdir()
    assert [path.name for path in list_recordings([tmp_path])] == recordings


def test_files_keep_the_order_given(tmp_path):
    paths = [tmp_path / "b.csv", tmp_path / "a.csv"]
    for path in paths:
        path.touch()
    assert list_recordings(paths) == paths


def test_a_missing_path_and_a_folder_of_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"lost\.wav: No such file"):
        list_recordings([tmp_path / "lost.wav"])
    (tmp_path / "monday").mkdir()
    with pytest.raises(InputError, match=r"holds no recordings.*monday"):
        list_recordings([tmp_path])
