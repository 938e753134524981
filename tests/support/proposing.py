"""Plays an assistant that obeys exactly the sentences of its prompt, and a model that tests it."""

import json

from tests.support.mock import Say

RETURNS, SHIPPING, POLITE = "Returns take 30 days.", "Shipping is free.", "Be polite."
GIFTS = "Gifts are wrapped."
PROMPT = f"{RETURNS} {SHIPPING}\n- {POLITE}\n- {GIFTS}\n"


def asking(name, text):
    return {
        "name": name,
        "content": f"{name}?",
        "evaluations": [{"type": "contains", "value": text}],
    }


CASES = {
    RETURNS: asking("returns", "30 days"),
    SHIPPING: asking("shipping", "Free"),
    f"- {POLITE}": asking("manners", "Well"),
    f"- {GIFTS}": asking("gifts", "wrapped"),  # The assistant ignores this rule.
    "lookup": {
        "name": "looks up",
        "content": "Where is order 17?",
        "stubs": {"lookup": {"status": "sent"}},
        "expect": {"tool:lookup": "called"},
    },
}


def is_proposing(request):
    return "You write one test case" in request.body["messages"][0]["content"]


def shop(request):
    system, last = request.body["messages"][0]["content"], request.body["messages"][-1]
    if is_proposing(request):
        brief = json.loads(request.said)
        other = asking(f"greeting {len(brief.get('messages_not_to_repeat', ()))}", "Well")
        return json.dumps(CASES.get(brief.get("rule") or brief.get("tool"), other))
    if "You are the judge" in system:
        return json.dumps({"reason": "No rule is broken.", "score": 1})
    if last["role"] == "user" and "order 17" in request.said:
        return Say(tool_calls=[("lookup", {})])
    return " ".join(["Well.", "30 days." * (RETURNS in system), "Free." * (SHIPPING in system)])
