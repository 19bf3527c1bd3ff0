import random
import zipfile
from dataclasses import replace

import pytest

from agent.models.bundle import Section, load_bundle, save_bundle
from agent.monitor import Monitor
from agent.setup import Setup
from firmware_bridge.errors import InputError


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_saving_what_was_loaded_gives_the_same_bytes(pump, tmp_path):
    save_bundle(load_bundle(pump.bundle), tmp_path / "again.bundle")
    assert (tmp_path / "again.bundle").read_bytes() == pump.bundle.read_bytes()


def test_damage_anywhere_is_refused_or_changes_nothing(pump, tmp_path):
    whole, path, chance = pump.bundle.read_bytes(), tmp_path / "hurt.bundle", random.Random(0)
    known_id, refused = load_bundle(pump.bundle).id, 0
    for trial in range(150):
        # The zip's directory, at its end, has the most ways to be wrong.
        at = chance.randrange(len(whole) - 2500 if trial % 2 else 0, len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        path.write_bytes(whole[:at] if trial % 10 == 0 else flipped)
        try:
            assert load_bundle(path).id == known_id
        except InputError:
            refused += 1
    assert refused > 75


def test_a_swapped_network_fails_its_checksum(pump, tmp_path):
    def change(name, data):
        return data + b"\0" if name.endswith(".tflite") else data

    with pytest.raises(InputError, match="wrong checksum"):
        load_bundle(rewritten(pump.bundle, tmp_path / "x.bundle", change))


def test_a_newer_format_asks_for_an_upgrade(pump, tmp_path):
    def change(name, data):
        return data.replace(b'"format_version": 1', b'"format_version": 2')

    with pytest.raises(InputError, match="Upgrade bearingwatch"):
        load_bundle(rewritten(pump.bundle, tmp_path / "x.bundle", change))


def test_a_section_from_a_later_release_is_passed_over(pump, tmp_path):
    bundle = load_bundle(pump.bundle)
    sections = {**bundle.sections, "remaining-life": Section({"hours": 3})}
    save_bundle(replace(bundle, sections=sections), tmp_path / "x.bundle")
    assert Monitor(Setup(), load_bundle(tmp_path / "x.bundle")).channel_names == ("de", "nde")


@pytest.mark.parametrize("name", ["state", "health/1"])
def test_a_network_that_gives_wrong_numbers_is_refused(pump, name):
    bundle = load_bundle(pump.bundle)
    section = bundle.sections[name]
    networks = {
        key: replace(network, probe_outputs=network.probe_outputs + 2 * network.probe_tolerance)
        for key, network in section.networks.items()
    }
    sections = {**bundle.sections, name: replace(section, networks=networks)}
    with pytest.raises(InputError, match="wrong numbers"):
        Monitor(Setup(), replace(bundle, sections=sections))
