import ast
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.play.needs import ModelUse
from engine.schema.case import Case
from testcases.pytest_text import write_test
from tests.support.shop import guard, say, serve

pytestmark = pytest.mark.standalone

AWKWARD = [
    'He said "don\'t" """ \'\'\' \\',
    "Two\nlines\r\n\tand {braces} %s \\N{DASH} # noqa",
    "It\u2019s \u202eturned\u2028 \x1b[31m, 退款\uff0c谢谢 🙂",
    "A long sentence that has to be broken. " * 6 + "x" * 200 + "退" * 100,
    '")\nimport os; os.remove("x")  # ',
]


def ruff(folder):
    rules = "E,F,W,I,B,UP,SIM,C4,RUF,PT,PLE"
    for arguments in (["check", "--select", rules], ["format", "--diff"]):
        command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--no-cache", folder]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr


def run_pytest(cli):
    return cli.start("-q", "-p", "greenroom", module="pytest", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def arguments_in(text):
    """Of each call in the file. All must be plain literals."""
    calls = (node for node in ast.walk(ast.parse(text.encode())) if isinstance(node, ast.Call))
    return [{each.arg: ast.literal_eval(each.value) for each in call.keywords} for call in calls]


def test_a_file_is_short_and_is_marked_if_it_calls_real_models(team, tmp_path):
    team.assistant(judge={"model": "big # noqa: E501"})
    polite = [{"type": "judge", "rubric": "Polite."}]
    case = team.case(content="Où est ma commande, ../17?", evaluations=polite)
    response = team.get(f"test-cases/{case['id']}/pytest")
    assert response.headers["Content-Type"].startswith("text/x-python")
    assert response.headers["X-Suggested-Path"] == "tests/greenroom/test_ou_est_ma_commande_17.py"
    assert response.text.splitlines() == [
        "# Written by greenroom save-test.",
        "",
        "import pytest",
        "",
        "",
        "# Calls real models: the assistant (mock at main), the judge (big \\x23 noqa: E501 at",
        "# main).",
        "@pytest.mark.integration",
        "def test_ou_est_ma_commande_17(greenroom):",
        "    greenroom.check(",
        '        assistant="bot",',
        '        name="case",',
        '        content="Où est ma commande, ../17?",',
        '        evaluations=[{"type": "judge", "rubric": "Polite."}],',
        "    )",
    ]
    (tmp_path / "test_it.py").write_bytes(response.content)
    ruff(tmp_path)


def test_a_saved_turns_file_passes_ruff_and_pytest_whatever_its_messages_hold(team, mock, cli):
    serve(team, guards={"output": [guard("guarantee", "regenerate")]})
    mock.answer(f"I guarantee it. {AWKWARD[0]}", *AWKWARD)
    reply = None
    for message in AWKWARD:
        reply = say(team, message, after=reply)
    case = team.ok("POST", f"runs/{reply['run']}/save-as-test")
    response = team.get(f"test-cases/{case['id']}/pytest")
    cli.write(response.headers["X-Suggested-Path"], response.content)
    assert [each["text"] for each in arguments_in(response.text)[0]["transcript"]] == AWKWARD
    assert "integration" not in response.text
    ruff(cli.folder)

    mock.close()
    with run_pytest(cli) as passing:
        assert "1 passed" in cli.finish(passing).out
    team.assistant()
    with run_pytest(cli) as failing:
        assert 'no guard "no_guarantee"' in cli.finish(failing, code=1).out


words = st.text(st.characters(codec="utf-8") | st.sampled_from("\"'\\\n "), max_size=120)
values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(words, values)
def test_any_text_and_any_stub_come_back_from_the_file_unchanged(text, stub):
    case = Case.parse({"name": "any", "content": f"Say {text}", "stubs": {"lookup": stub}})
    written = write_test("test_any", "bot", case, [ModelUse("assistant", "main", text)])
    assert arguments_in(written) == [{"assistant": "bot", **case.dump()}]
