"""Files as their authors published them, against each format's own library."""

import numpy as np
import pytest
import pyuff
import scipy.io
from nptdms import TdmsFile

from firmware_bridge.errors import InputError
from tests.support.recordings import read_all


@pytest.fixture
def originals(data):
    return data / "originals"


@pytest.mark.parametrize("name", ["2004.02.12.10.32.39", "2004.02.17.07.02.39"])
def test_ims_text(originals, name):
    recording, samples = read_all(originals / name, rate_hz=20_480)
    assert recording.channels == ("1", "2", "3", "4")
    np.testing.assert_allclose(samples, np.loadtxt(originals / name).T, rtol=1e-6)


@pytest.mark.parametrize(("name", "delimiter"), [("acc_00001.csv", ";"), ("acc_00002.csv", ",")])
def test_femto_clock_columns_are_never_taken_for_vibration(originals, name, delimiter):
    with pytest.raises(InputError, match=r"column 4 counts up.*--channels"):
        read_all(originals / name, rate_hz=25_600)
    _, samples = read_all(originals / name, rate_hz=25_600, channels=("5", "6"))
    expected = np.loadtxt(originals / name, delimiter=delimiter).T[4:]
    np.testing.assert_allclose(samples, expected, rtol=1e-6)


def test_cwru_matlab(originals):
    recording, samples = read_all(originals / "105_0.mat", rate_hz=12_000)
    assert recording.channels == ("X105_DE_time", "X105_FE_time", "X105_BA_time")
    assert recording.rpm == 1797
    variables = scipy.io.loadmat(originals / "105_0.mat")
    np.testing.assert_allclose(samples, [variables[n][:, 0] for n in recording.channels], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "rate_hz", "scale"),
    [("binary8byte.uff", 100, None), ("Sample_UFF58b_bin.uff", 65_536, 2)],
)
def test_uff(originals, name, rate_hz, scale):
    recording, samples = read_all(originals / name, scale=scale)
    assert recording.rate_hz == rate_hz
    expected = pyuff.UFF(str(originals / name)).read_sets()["data"] * (scale or 1)
    np.testing.assert_allclose(samples, [expected], rtol=1e-6)


def test_tdms(originals):
    recording, samples = read_all(originals / "raw1.tdms", scale=10)
    assert (recording.rate_hz, len(recording.channels)) == (50_000, 7)
    channels = TdmsFile.read(originals / "raw1.tdms").groups()[0].channels()
    np.testing.assert_allclose(samples, [channel[:] * 10 for channel in channels], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Sample_UFF58b_bin.uff", "is in Pa.*--scale"),
        ("raw1.tdms", "is in Volts.*--scale"),
        ("sample_dataset58_psd.uff", "power spectral density"),
    ],
)
def test_what_is_no_acceleration_over_time_is_refused_by_name(originals, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_all(originals / name)
