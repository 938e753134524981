import pytest

from tests.support.imports import faults, imported, previewed, stored
from tests.support.mock import Say
from tests.support.processes import ROOT

pytestmark = pytest.mark.standalone

EXAMPLES = ROOT.parent / "shared/data/promptfoo"
needs_examples = pytest.mark.skipif(
    not EXAMPLES.exists(), reason="promptfoo's examples are not in ../shared/data"
)
LOGIC = "is template logic, which never runs"
# The cases that each gives, and a part of each warning or, if it gives none, of each fault.
OUTCOMES = {
    "config-csv-metadata/promptfooconfig.yaml": (3, []),
    "config-jsonl-test-cases/promptfooconfig.yaml": (2, ["no chat model is named: echo"]),
    "config-multiple-translations/promptfooconfig-scenarios.yaml": (18, []),
    "config-multiple-translations/promptfooconfig.yaml": (50, []),
    "config-vars-referencing-vars/promptfooconfig.yaml": (3, []),
    "eval-errors-vs-failures/promptfooconfig.yaml": (3, ["file://customProvider.js"]),
    "eval-g-eval/promptfooconfig.yaml": (5, []),
    "eval-tool-use/promptfooconfig.bedrock.yaml": (4, ["region and tool_choice"]),
    "eval-tool-use/promptfooconfig.yaml": (4, ["Lost the check finish-reason"] * 3 + ["groq"]),
    "getting-started/promptfooconfig.yaml": (2, []),
    "openai-chat-history/promptfooconfig.yaml": (0, ["holds no case", *[LOGIC] * 3]),
    "simple-csv/promptfooconfig.xlsx.yaml": (0, ["file://tests.xlsx names no file"]),
    "simple-csv/promptfooconfig.yaml": (4, [LOGIC] * 4),
}


def config(*tests, **more):
    return {"prompts": ["{{q}}"], "tests": list(tests), **more}


def asserting(*assertions, **more):
    return {"vars": {"q": "Hi"}, "assert": list(assertions), **more}


@needs_examples
def test_no_example_is_left_untried():
    found = EXAMPLES.glob("*/promptfooconfig*")
    assert {path.relative_to(EXAMPLES).as_posix() for path in found} == OUTCOMES.keys()


@needs_examples
@pytest.mark.parametrize("example", OUTCOMES)
def test_an_example_imports_or_names_what_it_cannot_carry_over(team, cli, example):
    cases, remarks = OUTCOMES[example]
    ran = cli("import", EXAMPLES / example, "--assistant", "new", "--json", code=0 if cases else 2)
    said = ran.json["warnings"] if cases else ran.err.splitlines()[1:]
    assert all(part in line for part, line in zip(remarks, said, strict=True)), said
    if cases:
        assert len(stored(team, "new")) == cases
    else:
        assert team.get("assistants/new").status_code == 404


def test_a_config_becomes_an_assistant_that_sends_the_same_messages(team, mock):
    prompt = [
        {"role": "system", "content": "Speak {{language}}."},
        {"role": "user", "content": "{{text}}"},
    ]
    settings = {"apiBaseUrl": mock.url, "apiKey": "sk-never-kept", "temperature": 0.2}
    given = config(
        {"vars": {"text": "About {{topic}}", "topic": "tea"}},
        prompts=[prompt],
        providers=[{"id": "openai:chat:small", "config": settings}],
        defaultTest={"vars": {"language": "French", "topic": "nothing"}},
    )
    assert imported(team, "a.json", given, slug="new", create=True)["next_steps"] == []
    assert team.suite("new")["status"] == "passed"
    [request] = mock.requests
    assert (request.body["model"], request.body["temperature"]) == ("small", 0.2)
    assert [each["content"] for each in request.body["messages"]] == ["Speak French.", "About tea"]
    assert "sk-never-kept" not in team.get("assistants/new").text


@pytest.mark.parametrize("slug", ["new", "bot"])
def test_several_providers_become_a_matrix_that_one_command_runs(team, cli, mock, slug):
    team.assistant()
    mock.answer(lambda request: f"I am {request.body['model']}.")
    here = {"apiBaseUrl": mock.url, "apiKey": "sk-never-kept"}
    providers = [
        {"id": "openai:chat:small", "config": here | {"temperature": 0.2}},
        {"id": "openai:chat:small", "config": here | {"temperature": 0.9}},
        {"id": "openai:chat:large", "label": "Large", "config": here},
        "exec:python answer.py",
    ]
    given = config(asserting({"type": "contains", "value": "large"}), providers=providers)
    report = imported(team, "a.json", given, slug=slug, create=True)
    assert ["exec:python" in warning for warning in report["warnings"]] == [True]
    assert report["next_steps"][-1].endswith(f"greenroom matrix --assistant {slug}")

    ran = cli("matrix", "--assistant", slug, "--json")
    assert [(each["name"], each["pass_rate"]) for each in ran.json["result"]["variants"]] == [
        ("openai-compatible:small", 0),
        ("openai-compatible:small (2)", 0),
        ("Large", 1),
    ]
    assert {request.body.get("temperature") for request in mock.requests} == {0.2, 0.9, None}
    assert "sk-never-kept" not in ran.out


def test_providers_at_two_addresses_do_not_share_a_name(team):
    urls = [f"https://{host}.example/v1" for host in ("one", "two")]
    providers = [{"id": "openai:chat:m", "config": {"apiBaseUrl": url}} for url in urls]
    given = config(asserting(), providers=providers)
    report = imported(team, "a.json", given, slug="new", create=True)
    names = [each["spec"]["provider"] for each in report["variants"]]
    assert names == ["openai-compatible", "openai-compatible-2"]
    for name, url, step in zip(names, urls, report["next_steps"], strict=False):
        assert f'"{name}" with the base_url {url}' in step


def test_each_assertion_that_maps_passes_and_fails_as_it_did(team, mock):
    team.assistant(tools=[{"id": "find", "description": "Find."}])
    reply = 'Sure: {"n": 1}'
    # A value that this reply meets, and one that it does not.
    values = {
        "equals": (reply, "Sure"),
        "contains": ("Sure", "sure"),
        "icontains": ("sure", "no"),
        "not-contains": ("sure", "Sure"),
        "contains-any": (["x", "Sure"], ["x", "sure"]),
        "contains-all": (["n", "Sure"], ["x", "Sure"]),
        "icontains-any": (["x", "sure"], ["x"]),
        "icontains-all": (["N", "sure"], ["x", "sure"]),
        "starts-with": ("Sure", "ure"),
        "regex": (r"\d\}$", r"^\d"),
        "contains-json": ({"required": ["n"]}, {"required": ["m"]}),
        "word-count": ({"max": 3}, 2),
        "trajectory:tool-used": ("find", {"name": "find", "min": 2}),
        "trajectory:tool-sequence": ({"steps": ["find"]}, ["find", "find"]),
        "trajectory:tool-args-match": tuple({"name": "find", "args": {"n": n}} for n in (1, 2)),
    }
    tests = [
        asserting({"type": kind, "value": value}, description=f"{status} {kind}")
        for kind, pair in values.items()
        for status, value in zip(("passed", "failed"), pair, strict=True)
    ]
    tests.append(asserting({"type": "is-json"}, description="failed is-json"))
    tests.append(asserting({"type": "latency", "threshold": 10**6}, description="passed latency"))
    imported(team, "a.json", config(*tests))
    team.assistant(
        tools=[{"id": "find", "description": "Find."}], stub_rules={"find": [{"result": 1}]}
    )
    mock.answer(lambda asked: Say(tool_calls=[("find", {"n": 1})]) if asked.said == "Hi" else reply)
    results = team.all(f"suite-runs/{team.suite()['id']}/results")
    assert len(results) == len(tests)
    assert [each["name"] for each in results if not each["name"].startswith(each["status"])] == []


def test_graded_assertions_keep_their_thresholds_after_the_defaults(team):
    test = asserting(
        {"type": "similar", "value": "Hello"},
        {"type": "llm-rubric", "value": "Answers {{q}}", "threshold": 0.9},
        {"type": "factuality", "value": "Paris"},
    )
    given = config(test, defaultTest={"assert": [{"type": "cost", "threshold": 0.01}]})
    cost, *others = previewed(team, "a.json", given)[0]["evaluations"]
    assert (cost["type"], float(cost["max"])) == ("cost", 0.01)
    assert others == [
        {"type": "similar", "value": "Hello", "threshold": 0.75},
        {"type": "judge", "rubric": "Answers Hi", "threshold": 0.9},
        {"type": "judge", "reference": "Paris"},
    ]


def test_a_case_that_lost_a_check_never_passes(team, mock):
    holds = {"type": "contains", "value": "OK"}
    lost = {
        "script": asserting(holds, {"type": "javascript", "value": "output.length > 0"}),
        "negated script": asserting({"type": "not-python", "value": "file://check.py"}),
        "scripted value": asserting({"type": "contains", "value": "file://value.js"}),
        "mistyped": asserting({"type": "contians", "value": "OK"}),
        "transform": asserting(holds, options={"transform": "output.trim()"}),
        "logic": asserting({"type": "not-contains", "value": "{{ q | upper }}"}),
        "lookahead": asserting({"type": "regex", "value": "(?=O)OK"}),
        "scored set": asserting({"type": "assert-set", "threshold": 0.5, "assert": [holds]}),
        "scoring": asserting(holds, assertScoringFunction="file://score.js"),
    }
    tests = [test | {"description": name} for name, test in lost.items()]
    report = imported(team, "a.json", config(*tests, asserting(holds, description="whole")))
    for name in lost:
        assert any(f'"{name}": Lost the check' in warning for warning in report["warnings"])
    mock.answer("OK")
    results = team.all(f"suite-runs/{team.suite()['id']}/results")
    statuses = {each["name"]: each["status"] for each in results}
    assert statuses == dict.fromkeys(lost, "errored") | {"whole": "passed"}


def test_weights_and_a_tests_threshold_are_named(team):
    test = asserting({"type": "contains", "value": "x", "weight": 0}, threshold=0.5)
    weight, threshold = imported(team, "a.json", config(test))["warnings"]
    assert "has weight 0" in weight
    assert "threshold is not carried over" in threshold


def test_a_mistyped_key_is_refused_with_a_suggestion(team):
    test = {"vars": {"q": "Hi"}, "asserts": []}
    found = faults(
        team, "a.json", config(test, asserting({"type": "is-json", "vaule": 1}), defaultTests={})
    )
    assert [each.rpartition("mean ")[2] for each in found if "mean" in each] == [
        *('"assert"?', '"value"?', '"defaultTest"?')
    ]


def test_a_table_of_tests_imports_alone_and_doubts_a_mistyped_type(team):
    text = 'q,__description,__expected1,__expected2\nHi,a,"not-contains-any:x,y",grade:Polite\n'
    report = imported(team, "tests.csv", f"{text}Ho,b,contians:x,similar(0.6):Hey\n")
    assert [case["evaluations"] for case in stored(team).values()] == [
        [
            {"type": "contains_any", "negate": True, "value": ["x", "y"]},
            {"type": "judge", "rubric": "Polite"},
        ],
        [
            {"type": "equals", "value": "contians:x"},
            {"type": "similar", "value": "Hey", "threshold": 0.6},
        ],
    ]
    assert 'Did you mean "contains"?' in report["warnings"][0]


def test_a_table_of_tests_gives_the_same_cases_however_it_was_saved(team):
    clean = "q,__description,__expected\nHi,a,contains:x\nHo,b,y\n"
    saved = {
        "capitals": clean.replace("__d", "__D").replace("__expected", "__EXPECTED"),
        "a title": f"Our tests, March,2024\n\n{clean}",
        "a declared separator": "sep=;\n" + clean.replace(",", ";"),
        "a repeated header": clean.replace("Ho", "q,__description,__expected\nHo"),
    }
    found = {how: previewed(team, "a.csv", text) for how, text in saved.items()}
    assert found == dict.fromkeys(saved, previewed(team, "a.csv", clean))
    assert previewed(team, "a.csv", "name,input\na,__expected\n")[0]["content"] == "__expected"


def test_no_column_of_a_table_of_tests_is_dropped_in_silence(team):
    assert "has no heading" in faults(team, "a.csv", "q,,__expected\na,b,c\n")[0]
    assert 'Two columns are named "q"' in faults(team, "a.csv", "q,q,__expected\na,b,c\n")[0]
    text = "question,city,tone,__expected\nWhere?,Bern,dry,contains:{{city}}\n"
    [warning] = imported(team, "a.csv", text)["warnings"]
    assert warning.startswith('Left out "tone": no prompt says')


def test_metadata_past_the_limit_on_tags_is_named(team):
    test = asserting(metadata={"tags": list(range(101))})
    [warning] = imported(team, "a.json", config(test))["warnings"]
    assert "at most 100 tags" in warning


def test_a_warning_about_an_attached_file_names_it(team, cli):
    cli.write("a.yaml", "prompts: ['{{q}}']\ntests: file://t.csv\n")
    cli.write("t.csv", "Ours\nq,__expected\nOù est le café?,Ici\n".encode("cp1252"))
    title, encoding = cli("import", "a.yaml", "--assistant", "bot", "--json").json["warnings"]
    assert title.startswith("t.csv, line 2: This is the header.")
    assert encoding.startswith("t.csv: The file is not UTF-8")


def test_the_server_opens_no_path(team, tmp_path):
    (tmp_path / "q.txt").write_text("On the server's disk")
    given = config({"vars": {"q": f"file://{tmp_path}/q.txt"}}, prompts=["file://p.txt"])
    found = faults(team, "a.json", given)
    assert len(found) == 2
    assert all("the server opens no paths" in each for each in found)
