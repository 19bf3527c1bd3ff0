from hypothesis import given
from hypothesis import strategies as st

from agent.verdict.levels import Persistence

LEVELS = {"n": "normal", "w": "warning", "a": "alarm"}


def after(pattern, confirm_s=0, standing=None):
    """One letter is one second of evidence."""
    persistence, seen = Persistence(confirm_s, standing), ""
    for letter in pattern:
        persistence.update(LEVELS[letter], LEVELS[letter], 1.0)
        seen += persistence.standing[0]
    return seen


def test_a_level_takes_three_measurements_in_a_row():
    assert after("wwnwwnwwwaaa") == "nnnnnnnnwwwa"


def test_a_level_also_takes_the_confirmation_time():
    assert after("a" * 121, confirm_s=120) == "n" * 119 + "aa"


def test_one_quiet_measurement_only_delays_the_confirmation():
    assert after("w" * 100 + "n" + "w" * 30, confirm_s=120).index("w") == 123


def test_bursts_never_add_up():
    assert set(after(("a" * 30 + "n" * 15) * 100, confirm_s=120)) == {"n"}


def test_an_alarm_outlasts_a_quiet_spell_and_then_falls_to_what_is_left():
    assert after("n" * 119 + "a" + "n" * 60 + "w" + "n" * 59, standing="alarm") == "a" * 239 + "w"


def test_live_a_warning_clears_after_an_hour_without_evidence():
    assert after("n" * 3600, confirm_s=120, standing="warning") == "w" * 3599 + "n"


def test_a_chance_relapse_delays_the_clearing_but_recurring_evidence_prevents_it():
    assert after(("n" * 999 + "w") * 4, confirm_s=120, standing="warning")[-1] == "n"
    assert set(after(("n" * 50 + "w") * 200, confirm_s=120, standing="warning")) == {"w"}


def test_evidence_that_cannot_vouch_for_health_clears_nothing():
    for standing in (None, "warning", "alarm"):
        persistence = Persistence(0, standing)
        for _ in range(500):
            persistence.update("normal", None, 1.0)
        assert persistence.standing == standing


@given(st.text("nwa", max_size=300))
def test_a_level_is_only_entered_on_its_own_evidence(pattern):
    seen = "n" + after(pattern)
    for index in range(len(pattern)):
        if "nwa".index(seen[index + 1]) > "nwa".index(seen[index]):
            recent = pattern[max(index - 2, 0) : index + 1]
            assert len(recent) == 3
            assert min(map("nwa".index, recent)) == "nwa".index(seen[index + 1])
