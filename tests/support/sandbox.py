"""The example shop's sandbox at a URL, and a model that uses its tools."""

import json
import re
import runpy
import sys
from copy import deepcopy

import pytest

from tests.support.mock import Mock, Say
from tests.support.processes import ROOT

SHOP = ROOT / "examples/shop"
_ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [
    {"id": "lookup_order", "effects": "read", "parameters": _ORDER},
    {"id": "cancel_order", "parameters": _ORDER},
]
PENDING = {"orders": {"17": "pending", "18": "pending"}}


class ShopSandbox(Mock):
    """Answers as `examples/shop/serve.py` does. `shops` holds the runs that have not ended."""

    def __init__(self):
        super().__init__()
        module = type(sys)("shop")
        vars(module).update(runpy.run_path(str(SHOP / "shop.py")))
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "shop", module)
            served = runpy.run_path(str(SHOP / "serve.py"))
        self.shop_class, self.shops = module.Shop, served["SHOPS"]
        self.as_the_shop = lambda request: served["answer"](request.path, deepcopy(request.body))
        self.answer(self.as_the_shop)

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def runs(self, path):
        return [request.body["run"] for request in self.requests if request.path == path]


def shop_model(request):
    """Cancels or looks up each order that the user names, and then repeats the results."""
    messages = request.body["messages"]
    last = max(place for place, message in enumerate(messages) if message["role"] == "user")
    if results := [each["content"] for each in messages[last:] if each["role"] == "tool"]:
        return Say(" ".join(results))
    said = messages[last]["content"]
    tool = "cancel_order" if said.startswith("Cancel") else "lookup_order"
    calls = [(tool, json.dumps({"order_id": number})) for number in re.findall(r"\d+", said)]
    return Say(tool_calls=calls) if calls else Say("Hello")


def cancel_then_look(number="17", **more):
    texts = (f"Cancel order {number}.", f"Where is order {number}?")
    return {"setup": PENDING, "transcript": [{"text": text} for text in texts], **more}


@pytest.fixture
def sandbox():
    with ShopSandbox() as served:
        yield served
