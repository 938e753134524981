import pytest

from greenroom import Client


@pytest.fixture
def client(team):
    with Client(team.server_url, team.key) as connected:
        yield connected
