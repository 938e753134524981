"""Writes a workbook's number or date as its format shows it, as ECMA-376 defines the codes."""

import calendar
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import lru_cache

REGIONAL_DATE = "regional date"
"""Stands for the formats that show a date in the manner of the reader's own computer."""
# A workbook names these formats only by number. The other built-in ones depend on the reader's
# currency.
BUILT_IN = {
    0: "General",
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    14: REGIONAL_DATE,
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: REGIONAL_DATE,
    **dict.fromkeys((37, 38), "#,##0 ;(#,##0)"),
    **dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)"),
    45: "mm:ss",
    46: "[h]:mm:ss",
    49: "@",
}

_LONGEST_CODE = 255
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+|e[-+]0+|.', re.IGNORECASE | re.DOTALL
)
_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.I)
_CURRENCY_AND_LANGUAGE = re.compile(r"\[\$([^\]-]*)(?:-([^\]]*))?\]")
_SYSTEM_DATE = re.compile(r"\[\$-(?:f[48]00|x-sys)", re.IGNORECASE)
_ENGLISH = re.compile(r"(?:[0-9a-f]{1,2}09|en\b.*)?", re.IGNORECASE)
_DIGIT = ("0", "#", "?")
_UNITS = {"h": 3600, "m": 60, "s": 1}


class UnknownFormat(ValueError):
    """What the format shows cannot be worked out."""


def is_regional(code: str) -> bool:
    return code == REGIONAL_DATE or bool(_SYSTEM_DATE.search(code))


def shown(value: float | date | time | timedelta, code: str, general: str) -> str:
    """Apply a format. `general` is the value as it reads with no format."""
    sections = _sections(code)
    if not isinstance(value, float | int):
        return _moment(value, sections[0]).strip()
    if value < 0 and len(sections) > 1 and "@" not in sections[1]:
        return _number(-value, sections[1], general.removeprefix("-")).strip()
    if value == 0 and len(sections) > 2 and "@" not in sections[2]:
        return _number(0, sections[2], general).strip()
    text = _number(abs(value), sections[0], general.removeprefix("-")).strip()
    return f"-{text}" if value < 0 and re.search("[1-9]", text) else text


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """Split a code into the tokens for positive numbers, negative numbers, zero and text."""
    if not code or len(code) > _LONGEST_CODE:
        raise UnknownFormat
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif not _COLOUR.fullmatch(token):
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] in '"\\' and len(token) > 1:
        return token[1:-1] if token[0] == '"' else token[1]
    if token[0] in "_*":  # These pad the cell, and are no part of its text.
        return ""
    if found := _CURRENCY_AND_LANGUAGE.fullmatch(token):
        return found[1]
    if token[0] == "[" or (token.isascii() and token[0].isalpha()):
        raise UnknownFormat
    return token


def _number(value: float, tokens: list[str], general: str) -> str:
    places = [at for at, token in enumerate(tokens) if token in _DIGIT]
    if not places:
        return "".join(general if t.lower() in ("general", "@") else _literal(t) for t in tokens)
    if "/" in tokens:
        raise UnknownFormat
    point = tokens.index(".") if "." in tokens else len(tokens)
    whole, fraction = [at for at in places if at < point], [at for at in places if at > point]
    commas = [at for at, token in enumerate(tokens) if token == "," and at > places[0]]
    is_grouped = bool(whole) and any(at < whole[-1] for at in commas)
    thousands = sum(at > places[-1] for at in commas)
    number = Decimal(f"{value:.15g}").scaleb(2 * tokens.count("%") - 3 * thousands)
    written = dict.fromkeys(commas, "")
    with localcontext(rounding=ROUND_HALF_UP):
        power_at = next((at for at, t in enumerate(tokens) if t[:2].upper() in ("E+", "E-")), None)
        if power_at is None:
            digits = f"{number:.{len(fraction)}f}"
        elif len(whole) == 1:
            digits, _, power = f"{number:.{len(fraction)}E}".partition("E")
            written[power_at] = _power(tokens[power_at], int(power) if number else 0)
        else:
            raise UnknownFormat
    before, _, after = digits.partition(".")
    before = before.lstrip("0").zfill(sum(tokens[at] == "0" for at in whole))
    if is_grouped:
        before = re.sub(r"\B(?=(?:\d{3})+$)", ",", before)
    # Digits fill the places from the right, and the first place takes all that are left over.
    for at in reversed(whole):
        taken = len(before) if at == whole[0] else 1
        before, written[at] = before[: max(0, len(before) - taken)], before[-taken:]
    if not whole:
        written[point] = f"{before}."
    needed = len(after.rstrip("0"))
    for count, (at, digit) in enumerate(zip(fraction, after, strict=True)):
        written[at] = digit if count < needed or tokens[at] == "0" else ""
    return "".join(written[at] if at in written else _literal(t) for at, t in enumerate(tokens))


def _power(token: str, power: int) -> str:
    sign = "-" if power < 0 else token[1].strip("-")
    return f"{token[0]}{sign}{abs(power):0{len(token) - 2}}"


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    start = datetime.combine(date.min, time())
    if isinstance(value, timedelta):
        if value < timedelta():
            raise UnknownFormat
        moment = start + value
    elif isinstance(value, time):
        moment = datetime.combine(start, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    moment += timedelta(milliseconds=500)  # A time is shown to the nearest second.
    codes = [token.lower() for token in tokens]
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour
    pieces = []
    for at, code in enumerate(codes):
        letter, width = code[0], len(code)
        if code == "am/pm":
            pieces.append("AM" if moment.hour < 12 else "PM")
        elif re.fullmatch(r"\[(?:h+|m+|s+)\]", code):
            elapsed = int((moment - start).total_seconds()) // _UNITS[code[1]]
            pieces.append(f"{elapsed:0{width - 2}}")
        elif letter in "ymd" and not isinstance(value, date) and not _is_minutes(codes, at):
            raise UnknownFormat
        elif letter == "y":
            pieces.append(str(moment.year) if width > 2 else f"{moment.year % 100:02}")
        elif letter in "md" and width > 2:
            pieces.append(_name(moment, code, tokens))
        elif letter in "mdhs":
            month_or_minute = moment.minute if _is_minutes(codes, at) else moment.month
            number = {"m": month_or_minute, "d": moment.day, "h": hour, "s": moment.second}[letter]
            pieces.append(f"{number:0{min(width, 2)}}")
        elif code in _DIGIT:
            raise UnknownFormat
        else:
            pieces.append(_literal(tokens[at]))
    return "".join(pieces)


def _is_minutes(codes: list[str], at: int) -> bool:
    """An `m` means minutes after hours or before seconds, and otherwise the month."""

    def units(some: list[str]) -> list[str]:
        return [found[1] for code in some if (found := re.fullmatch(r"\[?([ymdhs])\1*\]?", code))]

    is_in_a_time = units(codes[:at])[-1:] == ["h"] or units(codes[at + 1 :])[:1] == ["s"]
    return codes[at] in ("m", "mm") and is_in_a_time


def _name(moment: datetime, code: str, tokens: list[str]) -> str:
    languages = (found[2] or "" for found in map(_CURRENCY_AND_LANGUAGE.fullmatch, tokens) if found)
    if not all(map(_ENGLISH.fullmatch, languages)):
        raise UnknownFormat
    is_month = code[0] == "m"
    name = calendar.month_name[moment.month] if is_month else calendar.day_name[moment.weekday()]
    return name[:3] if len(code) == 3 else name[0] if is_month and len(code) == 5 else name
