"""The shop's agent. It calls no model, so it runs anywhere. Yours can call anything."""

import json
import os
import re
from urllib.request import Request, urlopen

from greenroom.agents import tool


@tool
def lookup_order(order_id: str) -> dict[str, str]:
    return _ask_the_real_shop("GET", order_id)


@tool
def cancel_order(order_id: str) -> dict[str, str]:
    return _ask_the_real_shop("DELETE", order_id)


def agent(messages: list[dict[str, str]]) -> str:
    said = messages[-1]["content"]
    act = cancel_order if "cancel" in said.lower() else lookup_order
    replies = []
    for order_id in re.findall(r"\d+", said):
        answer = act(order_id)
        replies.append(answer.get("error") or f"Order {order_id} is {answer['status']}.")
    return " ".join(replies) or "What is your order's number?"


def _ask_the_real_shop(method: str, order_id: str) -> dict[str, str]:
    """Call the real back end. In a test the sandbox answers instead, so this never runs."""
    with urlopen(Request(f"{os.environ['SHOP_URL']}/orders/{order_id}", method=method)) as answer:
        return json.load(answer)
