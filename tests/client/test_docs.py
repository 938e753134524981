"""The examples in the docs run as they are printed."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.client.test_pytest_plugin import run_pytest
from tests.support.mock import Say
from tests.support.processes import ROOT

pytestmark = pytest.mark.standalone


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run(cli, *command):
    return subprocess.run(command, cwd=cli.folder, env=cli.env, capture_output=True, text=True)


def test_the_python_examples(cli):
    script, test = examples("python.md", "python")
    cli.suite({})
    ran = run(cli, sys.executable, "-c", script)
    assert ran.stdout == "1 OK\n", ran.stderr
    assert "1 passed" in run_pytest(cli, cli.write("test_example.py", test))


@pytest.mark.skipif(not shutil.which("jq") or not shutil.which("curl"), reason="needs curl and jq")
def test_the_curl_recipe_fails_when_a_case_does(cli, team, mock):
    [script] = examples("ci.md", "sh")
    mock.answer("Yes", "No")
    team.assistant("support")
    team.case("support", evaluations=[{"type": "equals", "value": "Yes"}])
    assert [run(cli, "sh", "-c", script).returncode for _ in range(2)] == [0, 1]
    assert "<failure" in cli.read("junit.xml")


def test_the_readmes_suite_file_passes_only_on_the_right_refund(cli, mock):
    [suite] = examples("../README.md", "yaml")
    cli.write("greenroom.yaml", suite)
    for amount, code in ((40, 0), (400, 1)):
        mock.answer(Say(tool_calls=[("issue_refund", {"order_id": "17", "amount": amount})]), "OK")
        cli("test", code=code)


@pytest.mark.parametrize("recipe", [0, 2], ids=["GitHub", "GitLab"])
def test_the_recipes_publish_only_the_newest_commit(recipe, tmp_path):
    jobs = yaml.safe_load(examples("ci.md", "yaml")[recipe])
    script = (
        jobs["publish"]["script"][-1] if recipe else jobs["jobs"]["publish"]["steps"][-1]["run"]
    )
    git = "git -c user.name=Test -c user.email=test@example.com"
    setup = f"""git init -qb main; git remote add origin .
        {git} commit -q --allow-empty -m old; {git} commit -q --allow-empty -m new"""
    subprocess.run(["sh", "-ec", setup], cwd=tmp_path, check=True)

    def publishes(commit):
        job = f"""greenroom() {{ echo "greenroom $1"; }}
            GITHUB_SHA=$(git rev-parse {commit}) GITHUB_REF=refs/heads/main
            CI_COMMIT_SHA=$GITHUB_SHA CI_COMMIT_BRANCH=main
            {script}"""
        return "greenroom publish" in subprocess.check_output(
            ["sh", "-ec", job], cwd=tmp_path, text=True
        )

    assert (publishes("HEAD"), publishes("HEAD~")) == (True, False)
