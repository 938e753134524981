"""The pytest plugin. Every session loads this module, so it imports the rest only when needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from greenroom.suite import FILE_NAME

if TYPE_CHECKING:
    from greenroom.pytest_plugin.checking import Checker, Workspace


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("greenroom")
    group.addoption(
        "--greenroom-timeout",
        type=float,
        metavar="SECONDS",
        help="Cancel a Greenroom suite run that has no verdict after this long.",
    )
    for name, metavar, text in (
        ("agent", "MODULE:OBJECT", "Play Greenroom's cases on this agent in your code."),
        ("sandbox", "MODULE:CLASS", "Answer the cases' tool calls with this class."),
        ("checks", "MODULE", "Run the cases' python checks from this module."),
        ("revision", "NAME", "Name that code's revision, in place of the git commit."),
    ):
        group.addoption(f"--greenroom-{name}", metavar=metavar, help=text)
        parser.addini(f"greenroom_{name}", text)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "integration: calls real models")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name != FILE_NAME:
        return None
    from greenroom.pytest_plugin.collecting import SuiteFile

    return SuiteFile.from_parent(parent, path=file_path)


@pytest.fixture(scope="session")
def _greenroom_workspace(pytestconfig: pytest.Config) -> Iterator["Workspace"]:
    from greenroom.pytest_plugin.checking import Workspace

    workspace = Workspace(pytestconfig)
    yield workspace
    workspace.close()


@pytest.fixture
def greenroom(_greenroom_workspace: "Workspace", request: pytest.FixtureRequest) -> "Checker":
    """`greenroom.check(assistant=…, name=…, **case)` plays a case, and fails unless it passes."""
    from greenroom.pytest_plugin.checking import Checker

    return Checker(_greenroom_workspace, request.node)
