from pathlib import Path

import numpy as np

from agent.models.runtime import Network
from tests.support.publishing import disk_full
from trainer.networks import forward, random_layers
from trainer.tflite_export import export_float


def resident_kb_of_spilled_files():
    entries = Path("/proc/self/smaps").read_text().split("/network.tflite")[1:]
    return [int(entry.partition("Rss:")[2].split()[0]) for entry in entries]


def test_a_large_network_keeps_one_copy_of_its_weights_and_answers_the_same():
    chance = np.random.default_rng(0)
    layers = random_layers([600, 600, 4], "relu", "linear", chance)
    rows = chance.normal(size=(5, 600)).astype(np.float32)
    flatbuffer = export_float(layers, rows).flatbuffer
    mapped = Network(flatbuffer)
    with disk_full():
        in_memory = Network(flatbuffer)
    for count in (5, 2, 5):
        np.testing.assert_allclose(mapped(rows[:count]), forward(layers, rows[:count]), atol=1e-4)
        np.testing.assert_array_equal(mapped(rows[:count]), in_memory(rows[:count]))
    assert max(resident_kb_of_spilled_files()) < len(flatbuffer) / 1024 / 4
