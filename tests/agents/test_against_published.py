"""`greenroom test --agent … --against published`, in real git repositories."""

import pytest

from tests.agents.test_commands import git

pytestmark = pytest.mark.standalone

APP = """
from greenroom.agents import tool
from words import GREETING

@tool
def greet(): ...

def agent(messages):
    greet()
    return GREETING

class Door:
    def __init__(self, setup): ...
    def greet(self): ...
    def state(self): return {}
"""
CODE = ("--agent", "app:agent", "--sandbox", "app:Door", "--checks", "checks")


@pytest.fixture
def run(cli, team, tmp_path_factory):
    """An agent in a sub-folder, whose words come from another folder through PYTHONPATH."""
    root, scratch = cli.folder, tmp_path_factory.mktemp("scratch")
    for folder in ("bot", "lib"):
        (root / folder).mkdir()
    cli.folder = root / "bot"
    cli.write("app.py", APP)
    cli.write("checks.py", "def greets(output):\n    return 'Hello' in output\n")
    cli.suite({"evaluations": [{"type": "python", "function": "greets"}]}, agent={"attached": True})
    git(cli, "init", "-q", "..")
    greet_with(cli, "Hello")

    def run(*arguments, code=0):
        settings = {"PYTHONPATH": str(cli.folder.parent / "lib"), "TMPDIR": str(scratch)}
        if arguments[0] == "test":  # A pull request's key can do nothing else.
            settings["GREENROOM_API_KEY"] = team.with_scopes("test").key
        ran = cli(*arguments, *CODE, code=code, PYTHONDONTWRITEBYTECODE="1", **settings)
        assert list(scratch.glob("greenroom-*")) == []
        return ran

    return run


def greet_with(cli, text, *, commit=True):
    (cli.folder.parent / "lib/words.py").write_text(f"GREETING = {text!r}\n")
    if commit:
        git(cli, "add", "-A", "..")
        git(cli, "commit", "-qm", text)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_breaking_commit_exits_1_and_a_harmless_one_0(cli, run, tmp_path_factory):
    run("publish")
    greet_with(cli, "Hello there")
    run("test", "--against", "published")

    greet_with(cli, "Go away", commit=False)
    before = files_in(cli.folder.parent)
    assert "REGRESSED" in run("test", "--against", "1", code=1).out
    assert files_in(cli.folder.parent) == before

    greet_with(cli, "Go away")
    clone = tmp_path_factory.mktemp("shallow")
    git(cli, "clone", "-q", "--depth=1", cli.folder.parent.as_uri(), str(clone))
    cli.folder, before = clone / "bot", files_in(clone)
    assert "REGRESSED" in run("test", "--against", "published", code=1).out
    assert files_in(clone) == before


def test_a_version_from_uncommitted_code_is_named_as_unplayable(cli, run):
    greet_with(cli, "Hello you", commit=False)
    run("publish")
    greet_with(cli, "Hello there")

    assert "uncommitted" in run("test", "--against", "published").err


def test_a_version_whose_code_does_not_load_gives_no_verdict_on_a_failure(cli, run):
    run("publish")
    git(cli, "mv", "app.py", "renamed.py")
    greet_with(cli, "Go away")
    renamed = ("--agent", "renamed:agent", "--sandbox", "renamed:Door", "--checks", "checks")

    ran = cli("test", "--against", "1", *renamed, code=None, PYTHONPATH=str(cli.folder / "../lib"))

    assert 'There is no module "renamed"' in " ".join(ran.err.split())
    assert "UNDECIDED" in ran.out and ran.code not in (0, 1)
