"""The same cases on each framework's example, through `greenroom test --agent`."""

import shutil

import pytest

from engine.formats.yaml_text import read_yaml, write_yaml
from tests.support.frameworks import EXAMPLES, PYTHON, needs_frameworks, settings, shop_model
from tests.support.logs import statuses, steps, tool_calls

pytestmark = [pytest.mark.standalone, needs_frameworks]

FRAMEWORKS = {
    "pydantic-ai": "PydanticAI",
    "langchain": "LangGraph",
    "langgraph": "LangGraph",
    "agent-framework": "Microsoft Agent Framework",
    "google-adk": "Google ADK",
    "openai-agents": "OpenAI Agents SDK",
}
WHERE = "Where is order 17?"
REFUND = "Refund order 17."
SANDBOX = """
class Shop:
    def __init__(self, setup):
        self.orders = setup or {}

    def issue_refund(self, order_id):
        self.orders[order_id] = "refunded"
        return "Paid back"

    def state(self):
        return self.orders
"""
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA"
    "60e6kgAAAABJRU5ErkJggg=="
)
SPEC = {
    "prompt": "Sign as {{NAME}}.",
    "variables": {"NAME": "Acme"},
    "tools": [
        {"id": "lookup_order", "description": "Finds.", "effects": "read", "case_runs": "live"}
    ],
    "guards": {
        "output": [
            {
                "name": "no_guarantee",
                "when": {"type": "starts_with", "value": "I guarantee"},
                "action": "regenerate",
                "reply": "Sorry.",
            }
        ]
    },
}


def script(*texts):
    return {"transcript": [{"role": "user", "text": text} for text in texts]}


CASES = {
    "several turns": script("One.", WHERE, "Three.") | {"stubs": {"lookup_order": "it"}},
    "given history": {
        "transcript": [
            {"role": "user", "text": "One."},
            {"role": "assistant", "text": "Two."},
            {"role": "user", "text": "Three."},
        ]
    },
    "instructions": script("Repeat your orders."),
    "image": {
        "content": [
            {"type": "text", "text": "See."},
            {"type": "image", "file_uri": PIXEL, "mime_type": "image/png"},
        ]
    },
    "real call": script(WHERE),
    "stub rules": script(WHERE, WHERE, WHERE)
    | {
        "stub_rules": {
            "lookup_order": [
                {"when": {"order_id": "18"}, "result": "another"},
                {"when": {"order_id": "17"}, "result": "first", "times": 1},
                {"error": "No such order", "times": 1},
            ]
        }
    },
    "rejected reply": script(WHERE, "Promise.", "Three.") | {"stubs": {"lookup_order": "it"}},
    "failed turn": script("One.", "Where is order 17, then fail."),
    "wait": script("Refund order 17.") | {"stubs": {"issue_refund": "Done"}},
    "approved": script("One.", REFUND, "Three.")
    | {
        "approve": {"issue_refund": True},
        "setup": {"17": "paid"},
        "expect": {"state": {"17": "refunded"}, "tool:issue_refund": {"order_id": "17"}},
    },
    "declined": script(REFUND, "Two.")
    | {
        "approve": {"issue_refund": False},
        "setup": {"17": "paid"},
        "expect": {"state": {"17": "paid"}, "tool:issue_refund": "not_called"},
    },
    "approved, then a rejected reply": script(REFUND, "Promise.")
    | {"approve": {"issue_refund": True}, "stubs": {"issue_refund": "Done"}},
    "empty reply": script("One.", "Say nothing."),
    "expected silence": script("Say nothing.") | {"expect": {"ending": "no_reply"}},
    "ban": script("One.") | {"expect": {"tool:issue_refund": "not_called"}},
    "misspelt ban": script("One.") | {"expect": {"tool:issue_refnud": "not_called"}},
}


def example(cli, name, cases, spec):
    """Copy an example, with these cases after its own."""
    shutil.copytree(EXAMPLES / name, cli.folder, dirs_exist_ok=True)
    cli.python = PYTHON
    suite = read_yaml(cli.read("greenroom.yaml"))
    suite["spec"] |= spec
    suite["tests"] += [{"name": name, **case} for name, case in cases.items()]
    cli.write("greenroom.yaml", write_yaml(suite))


def runs_of(team, ran):
    return {result["name"]: team.read(f"runs/{result['run']}") for result in ran.json["results"]}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_framework_plays_the_same_cases_alike(name, cli, team, mock):
    mock.answer(shop_model)
    example(cli, name, CASES, SPEC)

    cli.write("fake.py", SANDBOX)
    code = ("--agent", "app:agent", "--sandbox", "fake:Shop")

    ran = cli("test", *code, "--json", code=1, **settings(mock.url))

    runs = runs_of(team, ran)
    assert f"Attached app:agent ({FRAMEWORKS[name]})" in ran.err
    assert "Stubs cannot apply" not in ran.err
    assert statuses(runs) == dict.fromkeys(runs, "passed") | {
        "failed turn": "errored",
        "misspelt ban": "errored",
        "wait": "failed",
        "empty reply": "failed",
    }, {name: run["reason"] for name, run in runs.items()}

    # Only the framework's own history holds the call and its result.
    turns = runs["several turns"]["turns"]
    found = turns[1]["reply"]
    assert turns[2]["reply"] == f"One. | One. | {WHERE} | (call) | (result) | {found} | Three."
    usage = runs["several turns"]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (40, 20)
    assert runs["given history"]["output"] == "One. | Two. | Three."
    assert "You work for a shop." in runs["instructions"]["output"]
    assert "Sign as Acme." in runs["instructions"]["output"]
    assert runs["image"]["output"].replace("| ", "") == "See. (image_url)"

    real = runs["real call"]
    assert tool_calls(real, "tool", "arguments", "mode") == [
        ("lookup_order", {"order_id": "17"}, "reported")
    ]
    assert "shipped" in str(tool_calls(real, "result")) and "shipped" in real["output"]
    stubbed = runs["tells of a lost parcel"]
    assert tool_calls(stubbed, "mode", "result") == [("stubbed", {"status": "lost"})]
    ruled = runs["stub rules"]
    assert tool_calls(ruled, "mode", "status") == [
        ("stubbed", "ok"),
        ("stubbed", "error"),
        ("reported", "ok"),
    ]
    for turn, word in zip(ruled["turns"], ("first", "No such order", "shipped"), strict=True):
        assert word in turn["reply"]

    _, second, third = (turn["reply"] for turn in runs["rejected reply"]["turns"])
    assert second == f"{WHERE} | (call) | (result) | {found} | Promise."
    assert third == f"{second} | {second} | Three."

    assert 'Did you mean "issue_refund"?' in runs["misspelt ban"]["reason"]

    failed = runs["failed turn"]
    assert "out of order" in failed["reason"]
    assert tool_calls(failed, "tool") == ["lookup_order"]
    assert (runs["wait"]["ending"], tool_calls(runs["wait"], "tool")) == ("waiting", [])
    assert runs["empty reply"]["ending"] == "no_reply"

    def cards(case):
        return [(c["tool"], c["arguments"], c["approved"]) for c in steps(runs[case], "approval")]

    for case, answer in (("approved", True), ("declined", False), ("wait", None)):
        assert cards(case) == [("issue_refund", {"order_id": "17"}, answer)]
    assert tool_calls(runs["approved"], "mode", "result") == [("sandbox", "Paid back")]
    paid, after = (turn["reply"] for turn in runs["approved"]["turns"][1:])
    assert "Paid back" in paid
    assert after == f"One. | One. | {REFUND} | (call) | (result) | {paid} | Three."
    assert tool_calls(runs["declined"], "status") == ["declined"]
    assert runs["declined"]["turns"][0]["reply"].startswith("Found")
    assert tool_calls(runs["approved, then a rejected reply"], "result") == ["Done"]

    coverage = team.read(f"assistants/shop-{name}/coverage")
    tools = {part["name"] for part in coverage["covered"] if part["kind"] == "tool"}
    assert (tools, coverage["uncovered"]) == ({"lookup_order", "issue_refund"}, [])


@pytest.mark.real_model
def test_an_agent_remembers_its_conversation_on_a_real_model(cli, team, real_model):
    shutil.copytree(EXAMPLES / "pydantic-ai", cli.folder, dirs_exist_ok=True)
    cli.python = PYTHON
    cli.write(
        "brief.py",
        "from app import agent\n"
        "from greenroom.agents import with_options\n"
        "agent = with_options(agent, model_settings={'max_tokens': 60, 'temperature': 0})\n",
    )
    cli.suite(script("Hello, I am Ada.", "What is my name?"), agent={"attached": True})
    model = settings(real_model.read("providers/main")["base_url"], "smol")

    (run,) = runs_of(team, cli("test", "--agent", "brief:agent", "--json", **model)).values()

    first, second = (turn["steps"][0] for turn in run["turns"])
    assert first["reply"] and second["reply"]
    assert second["input_tokens"] > first["input_tokens"] + 5 > 5
