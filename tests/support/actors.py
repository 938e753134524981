"""Answers for the mock that let each case of one suite run script its own assistant."""

import json

from tests.support.mock import Say


def echo(request):
    """Replies with the user's message."""
    return request.said


def calling(*calls):
    """A user's message that makes `obey` call each `(tool, arguments)`, one after another."""
    return json.dumps(calls)


def obey(request):
    """Makes the calls that the last user's message lists, and then says "Done."."""
    messages = request.body["messages"]
    asked = max(place for place, message in enumerate(messages) if message["role"] == "user")
    order = messages[asked]["content"]
    made = sum(message["role"] == "tool" for message in messages[asked:])
    left = json.loads(order)[made:] if order.startswith("[") else []
    return Say(tool_calls=left[:1]) if left else "Done."


def statuses(runs):
    return {name: run["status"] for name, run in runs.items()}
