"""The two promises, held against each release that `bin/freeze` has stored."""

import contextlib
import copy
import json
import shutil
from collections import Counter
from zipfile import ZipFile

import pytest
from pydantic import BaseModel

from api.openapi import document
from runs.results.evidence import GRADING_RULES
from tests.promises.compatibility import breaks
from tests.promises.freeze import API_KEY, ENCRYPTION_KEY, RELEASES
from tests.promises.surface import surface, surface_breaks
from tests.support.cli import Cli
from tests.support.furnish import PRIVATE
from tests.support.processes import ROOT, Postgres, Redis, Server, environment, manage
from tests.support.team import Team

pytestmark = pytest.mark.standalone


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A copy of its files, which is also a data folder."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    with ZipFile(tmp_path / "stored.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def stored(release, name):
    return json.loads((release / f"{name}.json").read_text())


def without_additions(now, then):
    """`now`, with only the fields that `then` had."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def was_graded_by_older_rules(release):
    """The first release stored no number for its rules."""
    is_numbered = (release / "grading_rules.json").exists()
    return not is_numbered or stored(release, "grading_rules") < GRADING_RULES


def under_new_rules(path, then):
    """A result that earlier rules of grading gave stays whole, but it is no longer current."""
    if path.endswith("/test-cases"):
        return then | {"results": [case | {"stale": True} for case in then["results"]]}
    if path.endswith("/gate"):
        counts = dict.fromkeys(then["counts"], 0) | {"not_run": sum(then["counts"].values())}
        shut = {"state": "not_run", "failing": [], "failures": [], "counts": counts}
        return {key: value for key, value in then.items() if key != "reason"} | shut
    return then


def test_the_openapi_document_in_docs_is_the_one_that_is_served():
    is_same = (ROOT / "docs/openapi.json").read_bytes() == document()
    assert is_same, "The API changed. Run `python manage.py openapi`, and review the diff."


def test_no_two_models_share_a_name_in_the_openapi_document():
    """One would be described in the place of both."""

    def descendants(model):
        return {model}.union(*map(descendants, model.__subclasses__()))

    described = json.loads(document())["components"]["schemas"]
    ours = [m for m in descendants(BaseModel) if (ROOT / m.__module__.split(".")[0]).is_dir()]
    names = Counter(model.__name__ for model in ours)
    assert [name for name in described if names[name] > 1] == []


def test_programs_written_against_a_release_keep_working(release):
    assert breaks(stored(release, "openapi"), json.loads(document())) == []
    assert surface_breaks(stored(release, "surface"), surface()) == []


@pytest.mark.parametrize("shape", ["embedded", pytest.param("hosted", marks=pytest.mark.hosted)])
def test_what_a_release_stored_opens_whole(release, shape):
    env = environment(release, GREENROOM_ENCRYPTION_KEYS=ENCRYPTION_KEY)
    with contextlib.ExitStack() as stack:
        if shape == "hosted":
            shutil.rmtree(release / "uploads")
            env["DATABASE_URL"] = stack.enter_context(Postgres("-F")).url
            env["REDIS_URL"] = stack.enter_context(Redis()).url
            manage(env, "restore", release / "backup.zip", check=True)
        team = Team(stack.enter_context(Server(env)).url, API_KEY)
        answers, is_outdated = stored(release, "answers"), was_graded_by_older_rules(release)
        for path, answer in answers.items():
            then = under_new_rules(path, answer) if is_outdated else answer
            now = json.loads(team.get(path).text.replace(team.server_url, ""))
            assert without_additions(now, then) == then, path
            if path.startswith("runs/"):
                found = team.all("runs", text=then["output"].upper())
                assert then["id"] in [run["id"] for run in found], path
        if is_outdated:
            assert "the rules of grading changed" in team.post("assistants/bot/publish").text
        estimate = team.ok("POST", "assistants/support/suite-runs/estimate", {"only_failed": True})
        assert (estimate["cases"], estimate["cases_with_history"]) == (1, 1)
        [upload] = release.glob("uploads/*/*")
        assert team.get(f"uploads/{upload.name}").text == PRIVATE
        webhooks = answers.get("webhooks", {"results": []})["results"]
        sealed = 2 + 2 * len(webhooks)  # A webhook has a URL and a secret.
        assert f"Encrypted {sealed} values" in manage(env, "rotate_keys").stdout

        cli, before = Cli(team, release), team.read("assistants/support")
        gate = team.read("assistants/support/gate")
        cli("push")
        assert team.read("assistants/support") == before
        assert team.read("assistants/support/gate") == gate  # No hash has moved.
        assert cli("test", "--json", code=1).json["counts"]["failed"] == 1
        [file] = release.glob("*baseline*.json")
        team.ok("PUT", "assistants/support/baselines", json.loads(file.read_text()))
        paths = team.read("assistants/support/baselines/diff")
        assert (paths["compared"], paths["departures"]) == (11, [])


def schema(document, name):
    return document["components"]["schemas"][name]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda d: d["paths"].pop("/api/v1/wallet"), "GET /api/v1/wallet is gone"),
        (lambda d: d["paths"]["/api/v1/runs"]["get"]["parameters"].pop(), "is gone"),
        (lambda d: schema(d, "RunOut")["properties"].pop("reason"), "reason: is gone"),
        (lambda d: schema(d, "RunOut")["required"].remove("reason"), "may now leave out reason"),
        (lambda d: schema(d, "Judge")["properties"].pop("rubric"), "rubric: is gone"),
        (lambda d: schema(d, "Case")["required"].append("tags"), "now requires tags"),
        (lambda d: schema(d, "Case")["properties"]["repeats"].update(maximum=9), "lower maximum"),
        (lambda d: schema(d, "Counts")["properties"]["total"].update(type="string"), "type"),
        (lambda d: schema(d, "NewKey")["properties"]["scopes"]["items"]["enum"].pop(), "a value"),
        (lambda d: schema(d, "Case")["properties"].update(new={"type": "string"}), None),
    ],
)
def test_the_comparison_finds_a_break_and_allows_an_addition(change, complaint):
    old = json.loads(document())
    new = copy.deepcopy(old)
    change(new)
    found = breaks(old, new)
    assert any(complaint in each for each in found) if complaint else found == []


def test_a_lost_flag_or_a_new_required_argument_is_a_break():
    old = surface()
    new = {name: required for name, required in old.items() if name != "greenroom test --junit"}
    assert surface_breaks(old, new | {"Client.__init__ region": True, "Client.later": False}) == [
        "greenroom test --junit is gone",
        "Client.__init__ region is now required",
    ]
