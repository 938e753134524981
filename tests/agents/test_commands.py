"""`--agent` and `greenroom attach`, with plain functions."""

import shutil
import signal
import subprocess

import pytest

from tests.support.frameworks import EXAMPLES
from tests.support.logs import statuses, tool_calls
from tests.support.processes import eventually

ATTACHED = {"attached": True}
HELLO = "def agent(messages):\n    return 'Hello'\n"
# It says that it has begun, and answers once it is told to.
HELD = """
import pathlib, time

def agent(messages):
    pathlib.Path("begun").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return "Hello"
"""
MANY_WAYS = """
import sys

print("importing")

async def agent(messages, variables):
    print("thinking")
    call = {"name": "find", "arguments": {"q": float("nan")}, "result": {1}}
    match messages[-1]["content"]:
        case "report":
            usage = {"input_tokens": 3, "output_tokens": 4}
            return {"content": variables["X"], "tool_calls_made": [call], "usage": usage}
        case "no calls":
            return {"content": "Hi", "tool_calls_made": []}
        case "no report":
            return "Hi"
        case "wait":
            return {"waiting": True}
        case "raise":
            raise KeyError("order")
        case "exit":
            sys.exit(0)
        case "misspelt":
            return {"content": "Hi", "tool_calls": [call]}
        case "number":
            return {"content": 17}
        case "huge":
            return "x" * 3_000_000
        case "blank":
            return " "
"""


def runs_of(team, ran):
    return {result["name"]: team.read(f"runs/{result['run']}") for result in ran.json["results"]}


def git(cli, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *who, *arguments], cwd=cli.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def background(cli):
    started = []

    def start(*arguments):
        started.append(cli.start(*arguments))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.standalone
def test_the_example_passes_and_leaves_nothing_attached(cli, team):
    shutil.copytree(EXAMPLES / "function", cli.folder, dirs_exist_ok=True)

    ran = cli("test", "--agent", "app:agent")

    assert "2 passed" in ran.out
    assert "its tools run for real" in ran.err
    assert team.all("assistants/shop-function/attachments") == []


def test_whatever_a_function_does_is_one_runs_result(cli, team):
    cli.write("app.py", MANY_WAYS)
    names = ["wait", "raise", "exit", "misspelt", "number", "huge", "blank", "nothing"]
    cli.suite(
        {"name": "report", "content": "report", "variables": {"X": "y"}},
        {"name": "stubbed", "content": "report", "stubs": {"find": 1}},
        {"name": "expected", "content": "wait", "expect": {"ending": "waiting"}},
        *({"name": name, "content": name} for name in names),
        *(
            {"name": name, "content": name, "expect": {"tool:find": "not_called"}}
            for name in ("no calls", "no report")
        ),
        agent=ATTACHED,
    )

    ran = cli("test", "--agent", "app.py:agent", "--json", code=1)

    runs = runs_of(team, ran)
    assert statuses(runs) == {
        **dict.fromkeys(["report", "expected", "no calls"], "passed"),
        "no report": "errored",
        **dict.fromkeys(["wait", "blank", "nothing"], "failed"),
        **dict.fromkeys(["stubbed", "raise", "exit", "misspelt", "number", "huge"], "errored"),
    }
    assert (runs["report"]["output"], runs["report"]["usage"]["output_tokens"]) == ("y", 4)
    assert tool_calls(runs["report"], "arguments", "result") == [({"q": "nan"}, [1])]
    endings = [runs[name]["ending"] for name in ("wait", "blank", "nothing")]
    assert endings == ["waiting", "no_reply", "no_reply"]
    for name, words in {
        "stubbed": "Stubs cannot apply",
        "raise": "KeyError: 'order'",
        "misspelt": '"tool_calls"',
        "number": "text",
        "huge": "2 MB",
    }.items():
        assert words in runs[name]["reason"]
    assert all(word in ran.err for word in ("importing", "thinking", 'raise KeyError("order")'))


@pytest.mark.standalone
@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("app", "must be MODULE:OBJECT"),
        ("missing:agent", 'There is no module "missing"'),
        ("app:agnt", 'Did you mean "agent"?'),
        ("app:crew", "app:crew is a app.Crew, which cannot be played"),
        ("app:agent", "It must take a list of messages"),
        ("broken:agent", "No module named 'not_installed'"),
    ],
)
def test_what_cannot_be_played_is_refused_by_name_before_anything_is_stored(
    cli, team, reference, words
):
    cli.write("app.py", "class Crew: pass\ncrew = Crew()\ndef agent(): pass\n")
    cli.write("broken.py", "import not_installed\n")
    cli.suite({}, agent=ATTACHED)

    assert words in cli("test", "--agent", reference, code=2).err
    assert team.all("assistants") == []


@pytest.mark.standalone
def test_the_revision_follows_the_code_and_nothing_else(cli, team):
    def pushed():
        cli("push", "--agent", "app:agent")
        return team.read("assistants/bot/draft")["agent"]["revision"]

    cli.write("app.py", HELLO)
    cli.suite({}, agent=ATTACHED)
    git(cli, "init")
    git(cli, "add", ".")
    git(cli, "commit", "-m", "First")
    commit = git(cli, "rev-parse", "HEAD")[:12]

    cli("publish", "--agent", "app:agent", PYTHONDONTWRITEBYTECODE="")
    cli("test", "--agent", "app:agent", "--junit", "out.xml", "--markdown", "out.md")
    cli.write("env/pyvenv.cfg", "")
    cli.suite({"name": "renamed"}, agent=ATTACHED)
    assert pushed() == commit
    assert team.read("assistants/bot")["published_version"] == 1

    cli.write("app.py", HELLO + "# Edited\n")
    edited = pushed()
    assert edited.startswith(f"{commit}+")
    assert team.read("assistants/bot/gate")["state"] == "not_run"
    cli.write("prompts/new.txt", "Be kind.")
    assert pushed() not in (commit, edited)


def test_two_jobs_test_two_revisions_of_the_stored_assistant_at_once(cli, team, background):
    team.assistant(agent=ATTACHED, prompt="Stored.")
    team.cases({}, {}, {})
    draft = team.read("assistants/bot/draft")
    for name in "ab":
        cli.write(f"{name}.py", HELD.replace('"Hello"', f"messages[0]['content'] + '{name}'"))

    jobs = {
        name: background(
            "test", "--assistant=bot", f"--agent={name}:agent", f"--revision={name}", "--json"
        )
        for name in "ab"
    }
    eventually(lambda: len(team.all("assistants/bot/suite-runs")) == 2)
    cli.write("go", "")

    for name, job in jobs.items():
        outputs = [run["output"] for run in runs_of(team, cli.finish(job)).values()]
        assert outputs == [f"Stored.{name}"] * 3
    assert team.read("assistants/bot/draft") == draft


@pytest.mark.standalone
def test_publishing_without_a_file_pins_the_stored_draft(cli, team):
    team.assistant(agent=ATTACHED)
    team.case()
    cli.write("app.py", HELLO)

    cli("publish", "--assistant", "bot", "--agent", "app:agent", "--revision", "v1")

    assert team.read("assistants/bot/versions/1")["spec"]["agent"] == ATTACHED | {"revision": "v1"}


def test_attach_plays_runs_started_elsewhere_and_finishes_its_turn_when_stopped(
    cli, team, background
):
    team.assistant(agent=ATTACHED)
    cli.write("app.py", HELD)
    process = background("attach", "app:agent", "--assistant", "bot", "--json")
    eventually(lambda: team.all("assistants/bot/attachments"))
    started = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually((cli.folder / "begun").exists)

    process.send_signal(signal.SIGTERM)
    said = []
    while "Finishing" not in "".join(said):
        said.append(process.stderr.readline())
        assert said[-1], said
    cli.write("go", "")

    assert cli.finish(process).json["turns"] == 1
    assert "names no revision" in "".join(said)
    assert team.ended("runs", started)["output"] == "Hello"
    assert team.all("assistants/bot/attachments") == []


@pytest.mark.standalone
def test_a_process_that_is_killed_in_mid_turn_leaves_an_errored_run(cli, team, background):
    team.assistant(agent=ATTACHED)
    cli.write("app.py", HELD)
    process = background("attach", "app:agent", "--assistant", "bot")
    eventually(lambda: team.all("assistants/bot/attachments"))
    started = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually((cli.folder / "begun").exists)

    process.kill()

    run = team.ended("runs", started)
    assert run["status"] == "errored"
    assert "went away during this turn" in run["reason"]


@pytest.mark.standalone
def test_an_agent_that_hangs_does_not_outlast_the_time_out(cli, team):
    cli.write("app.py", HELD)
    cli.suite({}, agent=ATTACHED)

    cli("test", "--agent", "app:agent", "--timeout", "2", code=3)

    assert [run["status"] for run in team.all("assistants/bot/suite-runs")] == ["cancelled"]
    assert team.all("assistants/bot/attachments") == []
