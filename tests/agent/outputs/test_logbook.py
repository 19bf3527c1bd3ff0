import os
import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from agent.outputs.logbook import Logbook
from agent.outputs.view import backlog_size, health_trend, latest_readings, recent_events
from firmware_bridge.errors import InputError
from tests.support.publishing import disk_full, event, outcome

MB = 1_000_000


def record(logbook, count=1, level="normal", events=(), **fields):
    """Returns the entries."""
    (reading,) = outcome(level, **fields).readings
    return logbook.record([replace(reading, time="2030-01-01T00:00:00.000Z")] * count, events)


def everything(logbook, table):
    entries = []
    while more := logbook.unsent(table, entries[-1].id if entries else 0, 500):
        entries += more
    return [entry.record for entry in entries]


def crash(logbook, folder):
    """Leaves the files as a killed process would."""
    image = shutil.copytree(folder, folder.with_name("image"))
    logbook.close()
    shutil.rmtree(folder)
    image.rename(folder)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def scribble(path):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 2)
        file.write(b"\xa5" * 4096)


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"not a database" * 500),
    "scribbled": scribble,
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_gives_a_new_epoch_and_keeps_the_standing(folder, damage):
    logbook = Logbook(folder, 10 * MB)
    old = record(logbook, 100, "alarm")[0].record
    logbook.close()
    DAMAGE[damage](folder / "store.sqlite")

    logbook = Logbook(folder, 10 * MB)
    assert logbook.counters.standing == {"de": "alarm"}
    reading, notice = (entry.record for entry in record(logbook, level="alarm"))
    assert (reading.seq, notice.kind, notice.to) == (1, "store", "new_epoch")
    assert reading.epoch != old.epoch
    assert (logbook.counters.dropped.readings, logbook.problem) == (100, None)
    assert (folder / "store.sqlite.corrupt").exists() == (damage not in ("emptied", "deleted"))
    logbook.close()
    assert latest_readings(folder) == [reading]


def test_damage_while_running_is_met_the_same_way(folder):
    logbook = Logbook(folder, 10 * MB)
    old = record(logbook, 5000, "warning")[0].record
    scribble(folder / "store.sqlite")
    everything(logbook, "outbox")
    reading = record(logbook, level="warning")[0].record
    assert (reading.epoch != old.epoch, reading.seq) == (True, 1)
    assert logbook.counters.dropped.readings == 5000
    assert everything(logbook, "outbox") == [reading]
    logbook.close()


def test_a_row_with_a_flipped_byte_is_counted_and_never_sent(folder):
    logbook = Logbook(folder, 10 * MB)
    record(logbook, 3)
    logbook.close()
    with closing(sqlite3.connect(folder / "store.sqlite")) as db, db:
        db.execute("UPDATE outbox SET json = replace(json, '0.97', '0.17') WHERE id = 2")
    logbook = Logbook(folder, 10 * MB)
    assert [reading.seq for reading in everything(logbook, "outbox")] == [1, 3]
    assert (logbook.counters.dropped.readings, logbook.pending) == (1, 2)
    logbook.close()


def test_a_store_from_a_newer_release_is_refused_and_untouched(folder):
    Logbook(folder, MB).close()
    path = folder / "store.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    for opener in (lambda: Logbook(folder, MB), lambda: latest_readings(folder)):
        with pytest.raises(InputError, match="Upgrade bearingwatch"):
            opener()
    assert path.read_bytes() == before


def test_a_full_store_drops_the_oldest_readings_and_keeps_the_events(folder):
    logbook = Logbook(folder, MB)
    for index in range(400):
        record(logbook, 10, events=[event(str(index))] * (index % 10 == 0))
        assert sum(path.stat().st_size for path in folder.glob("store*")) <= MB
    dropped = logbook.counters.dropped
    assert (dropped.readings > 0, dropped.events) == (True, 0)
    kept = [reading.seq for reading in everything(logbook, "outbox")]
    assert kept == list(range(dropped.readings + 1, 4001))
    events = everything(logbook, "events")
    assert [each.to for each in events if each.kind == "store"] == ["dropping"]
    assert len(events) == 41

    record(logbook, 0, events=[event("x" * 1000)] * 1000)
    assert everything(logbook, "outbox") == []
    assert logbook.counters.dropped.events == 1041 - len(everything(logbook, "events")) > 0
    logbook.close()


def test_a_lowered_limit_gives_the_room_back(folder):
    logbook = Logbook(folder, 10 * MB)
    record(logbook, 5000)
    logbook.close()
    Logbook(folder, MB).close()
    assert (folder / "store.sqlite").stat().st_size <= MB


def test_on_a_full_disk_memory_is_bounded_and_losses_are_counted(folder):
    logbook = Logbook(folder, 10 * MB)
    epoch = record(logbook, 50)[0].record.epoch
    with disk_full():
        for _ in range(100):
            record(logbook, 100, "alarm")
    assert 0 < logbook.counters.dropped.readings == 10_050 - len(everything(logbook, "outbox"))
    crash(logbook, folder)

    logbook = Logbook(folder, 10 * MB)
    assert logbook.counters.standing == {"de": "alarm"}
    assert logbook.counters.dropped.readings == 10_000
    reading = record(logbook)[0].record
    assert (reading.epoch, reading.seq) == (epoch, 10_051)
    logbook.close()


STEPS = (
    *("normal", "alarm") * 2,
    *("disk full", "disk dead", "disk sound"),
    *("restart", "kill", "power cut", "log lost", "store ruined"),
)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STEPS), min_size=4, max_size=14))
def test_no_seq_is_ever_given_twice_and_standing_outlives_the_store(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("logbook") / "data"
    folder.mkdir()
    synced = {}
    given_out, standing, writable = set(), None, None

    def note_sync(descriptor):
        for path in folder.glob("counters.*"):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                synced[path] = path.read_bytes()

    def on_the_disk(action):
        with ExitStack() as stack:
            if writable is not None:
                stack.enter_context(disk_full(writable))
            return action()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", note_sync)
        patch.setattr("agent.outputs.logbook.RETRY_S", 0)
        logbook = Logbook(folder, MB)
        for step in ["normal", *steps, "normal"]:
            if step in ("normal", "alarm"):
                reading = on_the_disk(lambda: record(logbook, level=step))[0].record  # noqa: B023
                assert (reading.epoch, reading.seq) not in given_out
                given_out.add((reading.epoch, reading.seq))
                standing = None if writable == 0 else step
            elif step.startswith("disk"):
                writable = {"disk full": 16_384, "disk dead": 0, "disk sound": None}[step]
            else:
                if step == "restart":
                    on_the_disk(logbook.close)
                else:
                    before = dict(synced)
                    crash(logbook, folder)
                    synced.update(before)
                if step == "power cut":
                    for path, content in synced.items():
                        path.write_bytes(content)
                if step in ("log lost", "store ruined"):
                    (folder / "store.sqlite-wal").unlink(missing_ok=True)
                if step == "store ruined":
                    DAMAGE["garbage"](folder / "store.sqlite")
                logbook = on_the_disk(lambda: Logbook(folder, MB))
                assert standing is None or logbook.counters.standing == {"de": standing}
        logbook.close()


def test_the_view_shows_the_store_beside_the_agent_and_after_it(folder):
    assert (latest_readings(folder), recent_events(folder), backlog_size(folder)) == ([], [], 0)
    logbook = Logbook(folder, 10 * MB)
    assert health_trend(folder, "de") == []
    for index in range(100):
        entries = record(logbook, health=1 - index / 100, events=[event(str(index))])
        logbook.mark_delivered([entry.id for entry in entries])
    for is_running in (True, False):
        assert [reading.seq for reading in latest_readings(folder)] == [100]
        assert [each.evidence for each in recent_events(folder, 2)] == ["98", "99"]
        trend = [point.health for point in health_trend(folder, "de", points=4)]
        assert trend == pytest.approx([0.76, 0.51, 0.26, 0.01])
        assert health_trend(folder, "nde") == []
        assert backlog_size(folder) == 2 * is_running
        logbook.close()
    logbook = Logbook(folder, 10 * MB)
    record(logbook)
    assert [reading.seq for reading in latest_readings(folder)] == [101]
    logbook.close()
    assert {path.name for path in folder.glob("store*")} == {"store.sqlite"}
