import pytest

from tests.support.broker import Broker


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def brisk(monkeypatch):
    """Short back-off, and no pause for subscribers before the backlog."""
    monkeypatch.setattr("agent.outputs.link.FIRST_RETRY_S", 0.05)
    monkeypatch.setattr("agent.outputs.link.LAST_RETRY_S", 0.2)
    monkeypatch.setattr("agent.outputs.session.BACKLOG_DELAY_S", 0.3)
