"""An assistant with a tool, a card, a form and a collection, and a caller for it."""

import json

from tests.support.mock import Say

ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}}
REFUND = {
    "type": "object",
    "properties": {
        **ORDER["properties"],
        "amount": {"type": "number"},
        "note": {"type": "string"},
        "kind": {"enum": ["in full", "in part"]},
    },
}
LEADS = {
    "inputs": {"phone": {"label": "Phone", "required": True}},
    "collections": {
        "leads": {"fields": {"email": {}, "wish": {}, "phone": {"from_input": "phone"}}}
    },
}


def tools(server):
    """The shop's tools, served by this mock."""
    return [
        {"id": "lookup", "parameters": ORDER, "url": f"{server.origin}/lookup", "effects": "read"},
        {"id": "refund", "parameters": REFUND, "url": f"{server.origin}/refund"},
    ]


def calls(tool, **arguments):
    return Say(tool_calls=[(tool, arguments)])


def guard(word, action):
    return {"name": f"no_{word}", "when": {"type": "contains", "value": word}, "action": action}


def serve(team, **spec):
    team.assistant(**spec)
    team.publish()


def say(caller, content="Hello", after=None, **fields):
    """The answer to a message, in the conversation of the answer `after` if one is given."""
    fields |= {"conversation_id": after["conversation_id"]} if after else {}
    return caller.ok("POST", "assistants/bot/conversation", {"content": content, **fields})


def try_to_say(caller, content="Hello", after=None, headers=None, **fields):
    fields |= {"conversation_id": after["conversation_id"]} if after else {}
    return caller.post("assistants/bot/run", json={"content": content, **fields}, headers=headers)


def try_to_answer(caller, paused, headers=None, **given):
    body = {"pending": paused["pending"]["id"], **given}
    path = f"conversations/{paused['conversation_id']}/answer"
    return caller.post(path, json=body, headers=headers)


def answer(caller, paused, **given):
    return try_to_answer(caller, paused, **given).raise_for_status().json()


def refusal(response):
    return response.status_code, response.json()["errors"][0]["code"]


def events(lines):
    """`(name, data)` for each server-sent event."""
    for line in lines:
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def heard(mock):
    """The messages of the latest request to the model, without the prompt."""
    return [message["content"] for message in mock.requests[-1].body["messages"][1:]]
