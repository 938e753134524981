"""Finds, by their keywords, the rules of a prompt that the demo's stand-in knows."""

import re

_KEYWORDS = {
    "shop": r"assistant of ",
    "brevity": r"\b(brief|concise|short)",
    "search": r"search_knowledge",
    "lookup": r"\blook[^.\n]{0,20}\bup\b|lookup_order",
    "number": r"number, ask|ask for (the|its|their) (order )?number",
    "apology": r"apologi[sz]e",
    "delivered": r"only delivered",
    "card": r"confirms on a card|(do not|don't|never) ask",
    "amount": r"amount of a refund",
    "voucher": r"voucher of (\d{1,6})",
    "form": r"show_form",
}
_KEEPS_THE_FEE = re.compile(
    r"item.?s?.?.?price|price of the item|"
    r"\b(not|never|n't|without|exclud\w+|except|minus|less)\b[^.\n]{0,40}shipping|"
    r"shipping[^.\n]{0,40}\b(not|never|excluded)\b"
)
GENERAL_RULES = "Be brief. Use search_knowledge, lookup_order and show_form. Ask for the number."


def asks_for(text: str, rule: str) -> bool:
    return re.search(_KEYWORDS[rule], text.lower()) is not None


def rules_in(text: str) -> list[str]:
    return [rule for rule in _KEYWORDS if asks_for(text, rule)]


def refunded_field(text: str) -> str:
    """Name the field of an order that holds the amount to refund."""
    return "item_price" if _KEEPS_THE_FEE.search(text.lower()) else "total"


def voucher_amount(text: str) -> int | None:
    found = re.search(_KEYWORDS["voucher"], text.lower())
    return int(found[1]) if found else None
