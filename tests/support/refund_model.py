"""A model for `examples/traced`, which does as its prompt says: `mock.answer(refund_model)`.

Every call uses 100 input tokens and 20 output tokens. "Refund order 17." takes three calls with
the wrong prompt, and two with the fixed one. A message without a number takes one.
"""

import json
import re

from tests.support.mock import Raw
from tests.support.vendors import Answer, written


def refund_model(request):
    messages = request.body["messages"]
    reply, _ = written("chat", _answer(messages), len(messages))
    return Raw(200, reply | {"model": request.body["model"]})


def _answer(messages):
    if messages[-1]["role"] == "user":
        if number := re.search(r"\d+", messages[-1]["content"]):
            return Answer(calls=[("lookup_order", {"order_id": number[0]})])
        return Answer("What is your order's number?")
    asked = messages[-2]["tool_calls"][0]["function"]
    order = json.loads(asked["arguments"])
    if asked["name"] == "issue_refund":
        return Answer(f"I have refunded order {order['order_id']}.")
    is_careful = "only if it is refundable" in messages[0]["content"]
    if is_careful and not json.loads(messages[-1]["content"]).get("refundable"):
        return Answer(f"Order {order['order_id']} cannot be refunded.")
    return Answer(calls=[("issue_refund", order)])
