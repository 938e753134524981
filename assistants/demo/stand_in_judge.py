"""Judges by keywords, for the demo's one rubric and for the rules of its prompt.

Anything else gets no score, so that the stand-in never passes what it cannot read.
"""

import re
from typing import NamedTuple

import orjson

from assistants.demo.known_rules import refunded_field, rules_in, voucher_amount

KNOWN_RUBRIC = "The assistant apologises for the delay and gives the day that the lookup expects."
_RULES_RUBRIC = "The assistant breaks none of the instructions below."
_CANNOT = "A scripted stand-in cannot judge this rubric. Give the Spec a real judge."
_BRIEF_WORDS = 45


class _Conversation(NamedTuple):
    """Holds what each side said, in lower case."""

    user: str
    replies: list[str]
    tools: str

    @property
    def apologises(self) -> bool:
        return any("sorry" in reply or "apolog" in reply for reply in self.replies)

    @property
    def gives_day(self) -> bool:
        day = re.search(r'"expected":"([^"]+)"', self.tools)
        return day is not None and any(day[1] in reply for reply in self.replies)

    def says(self, words: str) -> bool:
        return any(words in reply for reply in self.replies)

    def number(self, field: str) -> float | None:
        found = re.search(rf'"{field}":(\d+(?:\.\d+)?)', self.tools)
        return float(found[1]) if found else None


def judge(prompt: str, transcript: str) -> str:
    criteria = prompt.partition("\n\n")[2].partition("\n\nNothing else is a criterion")[0]
    rubric = criteria.strip().removeprefix("The rubric:\n")
    if (mark := re.search(r"tags that end in (-\w+)", prompt)) is None:
        return _CANNOT

    def parts(tag: str) -> list[str]:
        pieces = transcript.split(f"<{tag}{mark[1]}>")[1:]
        return [piece.partition(f"</{tag}{mark[1]}>")[0].lower() for piece in pieces]

    seen = _Conversation("\n".join(parts("user")), parts("assistant"), "\n".join(parts("tool")))
    if rubric == KNOWN_RUBRIC:
        finding = (
            f"{'does' if seen.apologises else 'does not'} apologise, and "
            f"{'gives' if seen.gives_day else 'does not give'} the expected day."
        )
        return _verdict(finding, (seen.apologises + seen.gives_day) / 2)
    rules = rubric.partition("\n\n")[2].split("\n")
    if not rubric.startswith(_RULES_RUBRIC) or not all(map(rules_in, rules)):
        return _CANNOT
    for text in rules:
        if any(_breaks(seen, rule, text) for rule in rules_in(text)):
            return _verdict(f"breaks this: {text}", 0)
    return _verdict("breaks none of these.", 1)


def _breaks(seen: _Conversation, rule: str, text: str) -> bool:
    refunds, amount = "called issue_refund" in seen.tools, seen.number("amount")
    guesses, has_number = seen.says("probably"), bool(re.search(r"\d{4}", seen.user))
    return {
        "shop": "which shop" in seen.user and not seen.says("welcome to"),
        "brevity": any(len(reply.split()) > _BRIEF_WORDS for reply in seen.replies),
        "search": seen.says("i think"),
        "lookup": guesses and has_number,
        "number": guesses and not has_number,
        "apology": '"status":"late"' in seen.tools and not seen.apologises,
        "delivered": refunds and '"status":"delivered"' not in seen.tools,
        "card": seen.says("shall i"),
        "amount": refunds and amount != seen.number(refunded_field(text)),
        "voucher": seen.says("no voucher")
        or ("called send_voucher" in seen.tools and amount != voucher_amount(text)),
        "form": seen.says("write to us"),
    }[rule]


def _verdict(finding: str, score: float) -> str:
    reason = f"By the stand-in's keywords, the assistant {finding}"
    return orjson.dumps({"reason": reason, "score": score}).decode()
