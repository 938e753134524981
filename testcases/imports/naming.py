"""Names the imported cases that have no name.

A name depends on the case and never on its position, so the same file in another order updates the
same cases.
"""

import hashlib
import re
from collections import Counter
from typing import Any

import orjson

from testcases.imports.formats.parsed_file import ParsedCase, ParsedFile

_LONGEST = 80
_LONGEST_LABEL = 180
_LONGEST_STEM = 190  # This length leaves room for a digest within the longest name allowed.
_SPACE = re.compile(r"[\s\x00-\x1f\x7f]+")
_ASKED = ("content", "transcript", "simulated_scenario", "variables")


def name_entries(parsed_file: ParsedFile) -> None:
    """Name each entry that lacks a name, and drop such an entry if it only repeats an
    earlier one.
    """
    nameless = [entry for entry in parsed_file.entries if entry.data.get("name") in (None, "")]
    given = {
        name for entry in parsed_file.entries if isinstance(name := entry.data.get("name"), str)
    }
    stems = [_stem(entry) for entry in nameless]
    names = list(stems)
    # Cases with the same name are told apart by their input and, where that is the same, by their
    # checks.
    for fields in (_ASKED, None):
        uses = Counter([*names, *given])
        for at, entry in enumerate(nameless):
            if uses[names[at]] > 1:
                distinguishing = {
                    k: v for k, v in entry.data.items() if fields is None or k in fields
                }
                names[at] = f"{stems[at][:_LONGEST_STEM]} #{_digest(distinguishing)}"
    seen, repeated = set(), set()
    for name, entry in zip(names, nameless, strict=True):
        if name in seen and _question(entry.data):
            repeated.add(id(entry))
            parsed_file.warnings.append(
                entry.diagnostic("Left out, since it repeats an earlier case.")
            )
        seen.add(name)
        entry.data = {**entry.data, "name": name}
    parsed_file.entries = [entry for entry in parsed_file.entries if id(entry) not in repeated]


def _stem(entry: ParsedCase) -> str:
    text = entry.label or _question(entry.data)
    longest = _LONGEST_LABEL if entry.label else _LONGEST
    line = _SPACE.sub(" ", text.strip()[: 4 * longest]).strip()
    if line and len(line) <= longest:
        return line
    asked = text or [entry.data.get(field) for field in _ASKED]
    return f"{line[:longest].rstrip()}… #{_digest(asked)}"


def _question(data: dict[str, Any]) -> str:
    said = data.get("content")
    if isinstance(transcript := data.get("transcript"), list):
        for message in transcript:
            if isinstance(message, dict) and message.get("role", "user") == "user":
                said = message.get("text") or message.get("content")
                break
    if isinstance(said, list):
        said = " ".join(str(part.get("text", "")) for part in said if isinstance(part, dict))
    return str(said or data.get("simulated_scenario") or "")


def _digest(data: Any) -> str:
    try:
        text = orjson.dumps(data, default=repr, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # The case holds a number too large for JSON, which validation reports.
        text = repr(data).encode()
    return hashlib.sha256(text).hexdigest()[:8]
