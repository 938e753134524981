"""The GitHub recipes' steps run as they are printed, against a stand-in for GitHub."""

import os
import re
import shlex
from string import Template
from unittest.mock import patch

import pytest
import yaml

from tests.support.github import BOT, TOKEN, GitHub
from tests.support.mock import Mock, Raw
from tests.support.processes import ROOT

YES = {"name": "says yes", "evaluations": [{"type": "equals", "value": "Yes"}]}
RECIPES = re.findall("```yaml\n(name: .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
PULL_REQUEST, NIGHTLY = map(yaml.safe_load, RECIPES)


@pytest.fixture
def github(tmp_path_factory):
    with Mock() as server:
        yield GitHub(server, tmp_path_factory.mktemp("runner"))


@pytest.fixture
def run_job(cli, team, github):
    """Runs the steps that call `greenroom` by a runner's rules, and returns the job's status."""

    def run(recipe=PULL_REQUEST, commit=None, key=team.key, **variables):
        contexts = {"${{ github.token }}": TOKEN, "${{ secrets.GREENROOM_TEST_KEY }}": key}
        (github.folder / "summary.md").unlink(missing_ok=True)  # Each job has a new RUNNER_TEMP.
        status, commit = 0, commit or github.head
        for step in recipe["jobs"]["test"]["steps"]:
            if not step.get("run", "").startswith("greenroom "):
                continue
            if status and step.get("if") != "always()":
                continue
            env = github.job(commit) | {"SUITE": recipe["env"]["SUITE"]} | variables
            env |= {name: contexts[value] for name, value in step["env"].items()}
            words = [Template(word).substitute(env) for word in shlex.split(step["run"])[1:]]
            with patch.dict(os.environ, env), patch.dict(cli.env, env):
                code = cli(*words, code=None).code
            status = status or (0 if step.get("continue-on-error") else code)
        return status

    return run


def test_one_comment_follows_every_verdict_and_the_job_keeps_its_status(run_job, cli, github, mock):
    cli.suite(YES)
    seen = []
    mock.answer(lambda request: seen.extend(github.ours) or "Yes")
    assert run_job() == 0
    assert ["Running" in body for body in seen] == [True]
    assert ["✅" in body and github.head in body for body in github.ours] == [True]

    for commit, answer, status, sign in (("b", "No", 1, "❌"), ("c", Raw(400), 3, "1 errored")):
        github.head = commit * 40
        mock.answer(answer)
        assert run_job() == status
        assert [sign in body and github.head in body for body in github.ours] == [True]

    cli.write("greenroom.yaml", "tests: [")
    assert run_job() == 2
    assert ["No verdict" in body and "1 errored" not in body for body in github.ours] == [True]


def test_an_older_commits_job_leaves_the_comment_alone(run_job, cli, github, mock):
    cli.suite(YES)
    mock.answer("No", "Yes")
    assert run_job() == 1
    before = github.ours
    assert run_job(commit="0" * 40) == 0
    assert github.ours == before

    def pushed_meanwhile(request):
        github.head = "b" * 40
        return "Yes"

    mock.answer(pushed_meanwhile)
    assert run_job() == 0
    assert ["Running" in body for body in github.ours] == [True]


def test_each_suite_has_its_own_comment_and_nobody_elses_is_touched(run_job, cli, github, mock):
    cli.suite(YES)
    cli.suite(YES, file="sales.yaml", slug="sales")
    for number in range(120):
        github.add("colleague" if number else None, "A comment, the first by a deleted user.")
    run_job()
    [ours] = github.ours
    github.comments.insert(0, {**github.comments[-1], "id": 0, "user": {"login": "copycat"}})
    quoting = github.add(BOT, f"Another workflow quotes:\n{ours}")["body"]
    github.add(BOT, ours)

    mock.answer("Yes")
    assert (run_job(SUITE="sales.yaml"), run_job()) == (0, 0)
    first, other, second = github.ours
    assert ("✅ `bot`" in first, other, "✅ `sales`" in second) == (True, quoting, True)
    assert github.comments[0]["body"] == ours


def test_a_reply_mentions_nobody_even_where_the_comment_is_cut(run_job, cli, github, mock):
    from markdown_it import MarkdownIt

    cli.suite(YES | {"name": "@name `` <b>"})
    mock.answer("` @reply\n\n``` <img src=x> ![](https://example.com/x) <!-- greenroom")
    run_job()
    summary = (github.folder / "summary.md").read_text()
    cli.write("long.md", summary * (70_000 // len(summary) + 1))
    with patch.dict(os.environ, github.job() | {"GITHUB_TOKEN": TOKEN}):
        cli("comment", "long", "--markdown", "long.md")
    assert ["cut short" in body for body in github.ours] == [False, True]
    for body in github.ours:
        _, *blocks = MarkdownIt().parse(body)
        tokens = [token for block in blocks for token in [block, *(block.children or [])]]
        assert not {"html_block", "html_inline", "image"} & {token.type for token in tokens}
        assert "@reply" in body
        assert not any("@" in token.content for token in tokens if token.type == "text")


def test_without_github_the_job_still_has_its_verdict(run_job, cli, github, mock):
    cli.suite(YES)
    mock.answer("Yes", "No", "Yes")
    github.is_read_only = True
    assert (run_job(), run_job()) == (0, 1)
    assert "❌" in (github.folder / "step-summary").read_text()
    assert run_job(key="") == 2  # A fork gets no secrets either, and that is no pass.
    with patch.dict(os.environ, github.job() | {"GITHUB_TOKEN": TOKEN}):
        assert "read-only" in cli("comment", "bot", "--running").err
        github.mock.answer(Raw(502))
        assert "GitHub answered 502" in cli("comment", "bot", "--running", code=3).err
    assert (run_job(), github.comments) == (0, [])


def test_the_nightly_job_plays_the_published_version_and_not_the_files(run_job, cli, mock):
    mock.answer("Yes")
    cli.suite(YES, prompt="The published prompt.")
    cli("push")
    assert run_job(NIGHTLY) == 2  # Nothing is published yet.
    cli("publish")
    cli.suite(YES, prompt="An edit.")
    mock.requests.clear()
    mock.answer("Yes", "No")
    assert (run_job(NIGHTLY), run_job(NIGHTLY)) == (0, 1)
    prompts = {request.body["messages"][0]["content"] for request in mock.requests}
    assert prompts == {"The published prompt."}
    assert "--model" in cli("test", "--version", "1", "--model", "other", code=2).err
