import csv
import io
import itertools

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from engine.formats.csv_text import unguarded
from tests.support.imports import exported, imported, stored

FORMULAS = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "'=1", "a;=1", "a;'=1"]
FIGURES = ["007", "1/2", "1.10"]
AWKWARD = [*FORMULAS, *FIGURES, "no", "null", "[a]", "{}", "a, b", "a;b", '"', "Total", "name"]

texts = st.sampled_from([*AWKWARD, "a\r\nb", " a\n", "\ufeff", "\0", "sep=;"]) | st.text(
    max_size=12
)
said = texts.filter(str.strip)
# Mended and not filtered: a suite needs so many that a filter would reject nearly every one.
labels = texts.map(lambda text: "".join(filter(str.isprintable, text))).map(
    lambda text: text if text.strip() else "blank"
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e30, 1e30) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
checks = st.one_of(
    st.fixed_dictionaries({"type": st.just("contains"), "value": said, "negate": st.booleans()}),
    st.fixed_dictionaries(
        {"type": st.just("judge"), "name": st.just("Expected answer"), "reference": said}
    ),
)
parts = st.lists(st.fixed_dictionaries({"type": st.just("text"), "text": said}), min_size=1)
openings = st.one_of(
    st.fixed_dictionaries(
        {"content": said | parts}, optional={"test_type": st.sampled_from(["streaming", "runner"])}
    ),
    st.fixed_dictionaries(
        {"transcript": st.lists(st.fixed_dictionaries({"text": said}), min_size=1, max_size=3)}
    ),
    st.fixed_dictionaries(
        {"simulated_scenario": said, "max_conversation_turns": st.integers(1, 9)}
    ),
)
others = st.fixed_dictionaries(
    {"name": labels},
    optional={
        "previous_names": st.lists(labels, max_size=2),
        "tags": st.lists(labels, max_size=3),
        "variables": st.dictionaries(st.sampled_from(["SHOP", "shop", "name"]), texts),
        "repeats": st.integers(1, 50),
        "min_pass_rate": st.floats(0, 1, exclude_min=True),
        "stubs": st.dictionaries(st.just("find"), values),
        "stub_rules": st.fixed_dictionaries({"find": values.map(lambda v: [{"result": v}])}),
        "inputs": st.dictionaries(texts, texts, max_size=2),
        "approve": st.dictionaries(st.just("find"), st.booleans()),
        "replies": st.lists(texts, max_size=2),
        "expect": st.fixed_dictionaries({"tool:find": st.fixed_dictionaries({"q": values})}),
        "evaluations": st.lists(checks, max_size=3),
    },
)
suites = st.lists(
    st.builds(dict.__or__, others, openings),
    min_size=10,
    max_size=20,
    unique_by=lambda case: case["name"].strip(),
)
_slugs = (f"a{number}" for number in itertools.count())


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


# Without shrinking, which would take thousands of requests.
@settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(cases=suites)
def test_export_then_import_is_the_identity(team, cases):
    team.assistant(origin := next(_slugs))
    team.cases(*cases, slug=origin)
    for form in ("yaml", "json", "csv"):
        content = exported(team, form, origin)
        team.assistant(copy := next(_slugs))
        imported(team, f"a.{form}", content, copy)
        assert stored(team, copy) == stored(team, origin)
        assert imported(team, f"a.{form}", content, origin)["unchanged"] == len(cases)


def test_importing_an_export_undoes_later_edits(team):
    case = team.case(tags=["a"])
    before, content = stored(team), exported(team, "csv")
    edits = {"tags": [], "repeats": 3, "evaluations": [{"type": "contains", "value": "x"}]}
    team.ok("PATCH", f"test-cases/{case['id']}", edits)
    imported(team, "a.csv", content)
    assert stored(team) == before


def test_archived_cases_are_not_exported(team):
    team.ok("POST", f"test-cases/{team.case(name='old')['id']}/archive")
    team.case(name="new")
    assert list(stored(team)) == ["new"]


def test_no_exported_cell_opens_as_a_formula(team, mock):
    team.cases(*({"name": f"={n}", "content": f, "tags": ["@a"]} for n, f in enumerate(FORMULAS)))
    mock.answer(lambda asked: asked.said)
    results = rows(team.get(f"suite-runs/{team.suite()['id']}/csv").content)
    cells = [cell for row in rows(exported(team, "csv")) + results for cell in row.values()]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert [unguarded(row["output"]).strip() for row in results] == [f.strip() for f in FORMULAS]


def test_results_have_a_row_for_each_case_with_what_failed(team, mock, outsider):
    check = {"type": "contains", "value": "refund", "name": "Offers a refund"}
    team.cases({"name": "good", "repeats": 2}, {"name": "bad", "evaluations": [check]})
    mock.answer('No, "sorry"\nBye')
    path = f"suite-runs/{team.suite()['id']}/csv"
    good, bad = rows(team.get(path).content)
    assert (good["status"], good["passed"], good["cost"]) == ("passed", "2", "")
    assert (bad["status"], bad["failed_checks"]) == ("failed", "Offers a refund")
    assert bad["output"] == 'No, "sorry"\nBye'
    assert bad["url"] == f"{team.server_url}/runs/{bad['run']}"
    assert outsider.get(path).status_code == 404
