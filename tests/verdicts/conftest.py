import pytest

from tests.verdicts.stage import Clerk, Stage


@pytest.fixture
def stage(team, mock):
    return Stage(team, mock)


@pytest.fixture
def clerk(mock):
    return Clerk(mock)
