import pytest


@pytest.fixture
def team(team):
    """With the assistant `bot`."""
    team.assistant(prompt="You work for {{SHOP}}.", variables={"SHOP": "Acme"})
    return team
