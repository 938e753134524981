import pytest

from tests.support.player import Player


@pytest.fixture
def player(mock):
    """Plays cases with the mock as the provider `main`, with no retries."""
    player = Player()
    player.provider(mock.url, max_retries=0)
    return player


@pytest.fixture
def server():
    pytest.fail("The engine's tests use no server. Use `player`, or move the test out of here.")
