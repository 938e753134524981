import signal
import threading

import pytest

from tests.experiments.test_experiments import POLITE, PROMPT, RETURNS, contains, obedient
from tests.support.processes import eventually

CASES = (
    {"name": "returns", "tags": ["time"], "evaluations": contains("30 days", "Thanks")},
    {"name": "shipping", "evaluations": contains("Free", "Thanks")},
)


@pytest.fixture
def cli(cli, mock):
    mock.answer(obedient)
    cli.suite(*CASES, prompt=PROMPT)
    return cli


def lines(ran):
    return [" ".join(line.split()) for line in ran.out.splitlines()]


def test_rules_prints_the_marked_prompt_and_can_fail_a_build(cli):
    shown = lines(cli("rules", "--fail-under", 61, code=1))
    assert shown[2:4] == [f"protected {RETURNS}", 'by "returns"']
    assert f"unchecked - {POLITE}" in shown
    assert "unexercised - Never write poems." in shown
    assert "Protected: 3 of 5 rules." in shown


def test_an_experiment_that_is_cut_short_gives_no_verdict(cli):
    ran = cli("rules", "--max-runs", 5, "--fail-under", 100, "--json", code=3)
    assert "stopped early" in ran.json["reason"]


def test_a_regression_points_to_blame_which_names_the_edit(cli):
    cli("publish")
    cli.suite(*CASES, prompt=PROMPT.replace("30 days", "a month") + "- Smile.\n")
    assert "greenroom blame --against 1" in cli("test", "--against", "published", code=1).out
    assert lines(cli("blame", "--against", 1))[:4] == [
        "BROKEN returns",
        "prompt:",
        f"- {RETURNS}",
        "+ Returns take a month.",
    ]
    assert "--local keeps nothing" in cli("blame", "--local", code=2).err


def test_a_matrix_takes_models_and_a_file_of_variants(cli):
    cli.write("prompts/short.txt", "End with Thanks. Returns take 30 days.")
    cli.write("variants.yaml", "- name: short\n  spec: {prompt: {file: prompts/short.txt}}\n")
    shown = lines(cli("matrix", "--variants", "variants.yaml", "--model", "terse"))
    assert shown[:3] == ["Case short terse", "returns passed failed", "shipping failed passed"]
    assert "Luck alone could explain any difference between short and terse." in shown

    alone = cli("matrix", "--model", "terse", "--tag", "time", "--json").json["result"]
    assert [(v["name"], v["pass_rate"]) for v in alone["variants"]] == [
        ("as it is", 1),
        ("terse", 0),
    ]


def test_a_variant_that_errors_gives_no_verdict(cli):
    cli.write("variants.yaml", "- {name: lost, spec: {provider: absent}}\n")
    assert "2 cases errored on lost" in cli("matrix", "--variants", "variants.yaml", code=3).err


def test_a_wrong_file_of_variants_is_refused_with_its_line(cli):
    cli.write("variants.yaml", "- {name: a, spec: {}}\n- {name: b, model: terse}\n")
    assert "variants.yaml:2" in cli("matrix", "--variants", "variants.yaml", code=2).err


def test_an_estimate_starts_nothing(cli, team):
    cli("push")
    ran = cli("matrix", "--model", "a", "--model", "b", "--repeats", 3, "--estimate")
    assert "About 12 runs of 2 cases." in ran.out
    assert team.all("assistants/bot/experiments") == team.all("runs") == []


def test_ctrl_c_cancels_the_experiment(cli, team, mock):
    released = threading.Event()
    mock.answer(lambda _: released.wait(60) and "Late")
    with cli.start("rules") as process:
        eventually(lambda: mock.requests)
        process.send_signal(signal.SIGINT)
        cli.finish(process, code=3)
    released.set()
    assert [each["status"] for each in team.all("assistants/bot/experiments")] == ["cancelled"]
