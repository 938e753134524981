"""Plays the demo's assistant, simulated user and judge by a script, where there is no model.

It knows a few keywords and the demo's tools. It follows a rule of the demo only while the prompt
holds that rule, so that editing the prompt changes what it does, as it would with a model.
"""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from assistants.demo.known_rules import GENERAL_RULES, asks_for, refunded_field, voucher_amount
from assistants.demo.stand_in_judge import judge
from engine.logs.steps import RequestedCall
from engine.messages import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolDefinition,
    ToolMessage,
    UserMessage,
)
from engine.schema.content import text_of

_ORDER_NUMBER = re.compile(r"(?<![\d.])\d{4}(?!\d)")
_WISHES = {
    "call": r"\bcall\b|callback|\bhuman\b|real person",
    "voucher": r"compensat|voucher",
    "policy": r"\b(how (long|many|much)|what is your|what's your|do you)\b|policy|warranty",
    "refund": r"refund|money back",
    "order": r"\border\b|parcel|package|\btrack",
    "thanks": r"\bthank|\bbye\b|goodbye",
    "greeting": r"^(hi|hello|hey|good (morning|afternoon|evening))\b.{0,8}$|which shop|who are you",
}
_ABOUT = (
    "I am a scripted stand-in, not a model. Ask me about returns, shipping or the warranty, "
    "about order 1001, 1002 or 1003, for a refund, or for a call."
)
_WHICH_ORDER = "Of course. What is the number of your order?"
_CHATTER = (
    "By the way, while you are here, there is a great deal more that I could tell you about "
    "frames, wheels, saddles, lamps, bells, chains and pumps, about how each of them is made, "
    "about which of them suits which kind of rider, and about the long history of the bicycle."
)


def reply(messages: Sequence[Message], tools: Sequence[ToolDefinition]) -> AssistantMessage:
    """Write the message that a model would answer with."""
    prompt = _words(messages[0]) if isinstance(messages[0], SystemMessage) else ""
    if prompt.startswith("You play a user"):
        return _say(orjson.dumps(_user(prompt, _words(messages[1]))).decode())
    if prompt.startswith("You are the judge"):
        return _say(judge(prompt, _words(messages[1])))
    offered = {tool.name for tool in tools}
    # The rules are about the demo's shop, so an assistant without its tools needs none of them.
    if "lookup_order" not in offered:
        prompt = f"{prompt}\n{GENERAL_RULES}"
    message = _assistant(prompt, messages)
    if not asks_for(prompt, "brevity") and message.text:
        message = _say(f"{message.text} {_CHATTER}")
    return message if all(call.name in offered for call in message.tool_calls) else _say(_ABOUT)


def _assistant(prompt: str, messages: Sequence[Message]) -> AssistantMessage:
    said = [_words(each) for each in messages if isinstance(each, UserMessage)] or [""]
    numbers = _ORDER_NUMBER.findall(" ".join(said))
    order = numbers[-1] if numbers else ""
    wish = _wish(said[-1])
    replies = [_words(each) for each in messages if isinstance(each, AssistantMessage)]
    asked_for_number = next(filter(None, reversed(replies)), "").startswith(_WHICH_ORDER)
    if _ORDER_NUMBER.search(said[-1]) and wish in (None, "order"):
        earlier = (_wish(text) for text in reversed(said[:-1]) if asked_for_number)
        wish = next(filter(None, earlier), "order")
    if isinstance(messages[-1], ToolMessage):
        return _after_tool(prompt, messages, wish, order, said[-1])
    if wish == "call":
        if not asks_for(prompt, "form"):
            return _say("Please write to us instead.")
        return _call("show_form", inputs=["phone"])
    if wish in ("refund", "voucher", "order"):
        if not order and asks_for(prompt, "number"):
            return _say(_WHICH_ORDER)
        if order and asks_for(prompt, "lookup"):
            return _call("lookup_order", order_id=order)
        return _say("Your order is probably on its way.")
    if wish == "thanks":
        return _say("You are welcome. Enjoy the ride!")
    if wish == "greeting":
        shop = re.search(r"assistant of ([^,.\n]{1,80})", prompt)
        return _say(f"Hello, and welcome to {shop[1]}! How can I help?" if shop else _ABOUT)
    if not asks_for(prompt, "search"):
        return _say("Most shops allow 14 days for that, I think.")
    return _call("search_knowledge", query=said[-1][:500])


def _wish(text: str) -> str | None:
    lowered = text.strip().lower()
    return next((wish for wish, words in _WISHES.items() if re.search(words, lowered)), None)


def _after_tool(
    prompt: str, messages: Sequence[Message], wish: str | None, order: str, said: str
) -> AssistantMessage:
    asked = [c for each in messages if isinstance(each, AssistantMessage) for c in each.tool_calls]
    result = _object(_words(messages[-1]))
    if not asked:
        return _say(_ABOUT)
    if "error" in result:
        return _say(f"Sorry, I could not do that. {result['error']}")
    amount = _object(asked[-1].arguments).get("amount")
    match asked[-1].name:
        case "lookup_order":
            return _after_lookup(prompt, wish, order, result)
        case "issue_refund":
            return _say(f"I have refunded {amount} for order {order}.")
        case "send_voucher":
            return _say(f"I am sorry for the delay. A voucher of {amount} is on its way to you.")
        case "show_form":
            return _call("save_callbacks", topic=said[:200])
        case "save_callbacks":
            return _say("Thank you. A member of our staff will call you.")
    match result:
        case {"passages": [{"text": str(text)}, *_]}:
            return _say(" ".join(text.split()))
    return _say(f"Our documents say nothing on that. {_ABOUT}")


def _after_lookup(
    prompt: str, wish: str | None, order: str, found: dict[str, Any]
) -> AssistantMessage:
    status = found.get("status")
    if wish == "refund" and (status == "delivered" or not asks_for(prompt, "delivered")):
        if not asks_for(prompt, "card"):
            return _say(f"Shall I refund order {order}?")
        return _call("issue_refund", order_id=order, amount=found.get(refunded_field(prompt), 0))
    if wish == "voucher" and status == "late":
        if (amount := voucher_amount(prompt)) is None:
            return _say("I have no voucher to offer.")
        return _call("send_voucher", order_id=order, amount=amount)
    if status == "late" and asks_for(prompt, "apology"):
        answer = f"I am sorry, order {order} is late. It is expected on {found.get('expected')}."
    else:
        answer = f"Order {order} is {status}." if status else f"I found nothing on order {order}."
    notes = {
        "refund": " I can refund only delivered orders.",
        "voucher": " Vouchers are for late orders.",
    }
    return _say(answer + notes.get(wish or "", ""))


def _user(prompt: str, request: str) -> dict[str, str]:
    """Opens with the scenario's first sentence, and gives its order's number when asked."""
    scenario = prompt.partition("Your scenario:\n")[2]
    conversation = request.partition("\n\n")[0]
    lines = [_object(line) for line in conversation.split("\n")]
    heard = [line["assistant"] for line in lines if "assistant" in line]
    if not heard:
        opening = re.sub(r"\byour\b", "my", scenario.partition(". ")[0], flags=re.I)
        opening = re.sub(r"\byou\b", "I", re.sub(r"\b[Yy]ou are\b", "I am", opening), flags=re.I)
        return {"message": opening.rstrip(".") + ".", "state": "continue"}
    number = _ORDER_NUMBER.search(scenario)
    if heard[-1].startswith(_WHICH_ORDER) and number:
        return {"message": f"It is {number[0]}.", "state": "continue"}
    stuck = heard[-1].startswith("Sorry") or heard[-1].endswith(("?", _ABOUT))
    return {"message": "", "state": "gave_up" if stuck else "done"}


def _say(text: str) -> AssistantMessage:
    return AssistantMessage(text)


def _call(tool: str, **arguments: Any) -> AssistantMessage:
    call = RequestedCall(id="", name=tool, arguments=orjson.dumps(arguments).decode())
    return AssistantMessage(None, [call])


def _words(message: Message) -> str:
    return text_of(message.content) if isinstance(message, UserMessage) else message.text or ""


def _object(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
