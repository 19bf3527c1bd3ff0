from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import signal, stats

from firmware_bridge.simulation import Condition, SimulatedMachine, Simulator, Stage, scenarios

MACHINE = SimulatedMachine()
BPFO, BPFI, BSF, FTF = MACHINE.orders


def samples(seconds=4, machine=MACHINE, seed=0, **condition):
    return Simulator(machine, seed).generate(seconds, Condition(**condition)).samples_g


def spectrum(values, rpm):
    """Shaft orders and amplitudes."""
    amplitudes = np.abs(np.fft.rfft(values - values.mean())) * 2 / len(values)
    return np.fft.rfftfreq(len(values), 1 / MACHINE.rate_hz) / (rpm / 60), amplitudes


def envelope_spectrum(values, rpm):
    high = signal.sosfilt(signal.butter(4, 2000, "high", fs=MACHINE.rate_hz, output="sos"), values)
    return spectrum(np.abs(signal.hilbert(high)), rpm)


def height_near(orders, amplitudes, order):
    return amplitudes[abs(orders - order) < 0.06].max()


@pytest.mark.parametrize("rpm", [1485, 2970])
@pytest.mark.parametrize(
    ("fault", "order"),
    [("outer_race", BPFO), ("inner_race", BPFI), ("rolling_element", 2 * BSF), ("cage", FTF)],
)
def test_a_fault_shows_in_the_envelope_at_its_own_order(fault, order, rpm):
    orders, amplitudes = envelope_spectrum(samples(rpm=rpm, fault=fault, damage=0.5)[0], rpm)
    around = abs(orders / order - 1) < 0.3
    assert orders[around][amplitudes[around].argmax()] == pytest.approx(order, rel=0.015)
    assert amplitudes[around].max() > 5 * np.median(amplitudes[around])


@pytest.mark.parametrize(
    ("fault", "order", "spacing"), [("inner_race", BPFI, 1), ("rolling_element", 2 * BSF, FTF)]
)
def test_a_turning_defect_has_load_zone_sidebands(fault, order, spacing):
    lines = envelope_spectrum(samples(fault=fault, damage=0.6)[0], 2970)
    for sideband in (order - spacing, order + spacing):
        assert height_near(*lines, sideband) > 0.4 * height_near(*lines, order)


def test_slip_leaves_no_fault_harmonics_standing_in_the_resonance():
    orders, amplitudes = spectrum(samples(fault="outer_race", damage=1.0)[0], 2970)
    resonance = amplitudes[abs(orders * 49.5 - 4700) < 150]
    assert resonance.max() < 8 * np.median(resonance)


def test_damage_raises_rms_and_kurtosis_most_at_the_failing_bearing():
    machine = replace(MACHINE, channels=2)
    stages = [samples(2, machine, fault="outer_race", damage=damage) for damage in (0, 0.4, 1)]
    near, far = np.transpose([stage.std(axis=1) for stage in stages])
    assert list(near) == sorted(near)
    assert near[-1] > 2 * far[-1] > 4 * far[0]
    assert abs(stats.kurtosis(stages[0][0])) < 0.3
    assert stats.kurtosis(stages[1][0]) > 2


def test_vibration_falls_with_speed_down_to_the_sensors_noise():
    full, half, still = (samples(1, rpm=rpm).std() for rpm in (2970, 1485, 0))
    assert full > 2 * half > 20 * still > 0


@pytest.mark.parametrize("trouble", [{"cavitation": 1.0}, {"knocks": 120.0}])
def test_harmless_trouble_is_impulsive_too(trouble):
    assert stats.kurtosis(samples(**trouble)[0]) > 3


def test_short_calls_join_without_losing_the_shafts_phase():
    simulator = Simulator()
    joined = np.concatenate([simulator.generate(0.013).samples_g[0] for _ in range(300)])
    whole = samples(len(joined) / MACHINE.rate_hz)[0]
    assert joined.std() == pytest.approx(whole.std(), rel=0.05)
    assert height_near(*spectrum(joined, 2970), 7) == pytest.approx(
        height_near(*spectrum(whole, 2970), 7), rel=0.05
    )


def test_the_seed_decides_the_noise():
    np.testing.assert_array_equal(samples(0.1), samples(0.1))
    assert not np.array_equal(samples(0.1), samples(0.1, seed=1))


def test_a_ramp_comes_in_blocks_that_tell_its_speeds():
    blocks = list(Simulator().play([Stage(1, Condition(rpm=0), Condition(rpm=800))]))
    assert [block.rpm for block in blocks] == [100, 300, 500, 700]


def test_the_healthy_day_has_everything_but_damage():
    day = scenarios.healthy_day()
    assert sum(stage.seconds for stage in day) == 24 * 3600
    assert all(stage.start.fault is None for stage in day)
    steady = [stage.start for stage in day if stage.end is None]
    speeds = {condition.rpm for condition in steady}
    assert (min(speeds), min(speeds - {0}), max(speeds)) == (0, 1485, 2970)
    assert len({condition.load for condition in steady}) > 20
    assert {stage.seconds for stage in day if stage.start.cavitation} == {30}
    for before, after in pairwise(day):
        assert before.at(before.seconds).rpm == pytest.approx(after.start.rpm)


def test_the_half_speed_fault_is_plain_while_still_quieter_than_healthy_full_speed():
    growth = scenarios.fault_at_half_speed()[-1]
    values = Simulator().generate(2, growth.at(0.45 * growth.seconds)).samples_g[0]
    assert values.std() < samples(2).std()
    orders, amplitudes = envelope_spectrum(values, 1485)
    assert height_near(orders, amplitudes, BPFO) > 10 * np.median(amplitudes[orders < 20])
