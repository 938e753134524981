"""Applies a pull's changes to a suite's files, and leaves alone what did not change."""

import json
import re
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from greenroom.suite.loading import Place, Suite, is_reference
from greenroom.yaml_text.editing import edited
from greenroom.yaml_text.pairing import pair_up, same
from greenroom.yaml_text.scalars import as_read
from greenroom.yaml_text.writing import dump

Change = dict[str, Any]

_REMOVED = object()


def merged_files(
    suite: Suite, changes: Sequence[Change], *, whole: Collection[str | None] = ()
) -> dict[Path, str]:
    """Return the new text of each file that must change.

    The cases named in `whole`, and for None the Spec, are written just as the server gave them.
    """
    merger = _Merger(suite)
    top = dict(suite.top.root.value)
    entries: dict[tuple[Path, str], Any] = {}
    added = []
    for change in changes:
        was, now = as_read(change["was"]), as_read(change["now"])
        merge = merger.merged if change["name"] not in whole else lambda _, __, now: now
        if change["name"] is None:
            top["spec"] = merge(top.get("spec"), was, now)
        elif change["action"] == "added":
            added.append(now)
        else:
            place, written = suite.places[change["place"]], suite.written[change["place"]]
            entries[place.file.path, place.path] = merge(written, was, now) if now else _REMOVED
    if added or top.get("tests"):
        top["tests"] = _replaced(top.get("tests") or [], suite.top.at("tests"), entries) + added
    wanted = [(suite.top, top)]
    wanted += [(place, _replaced(place.root.value, place, entries)) for place in suite.included]
    return merger.texts | {
        place.file.path: _text(place, value)
        for place, value in wanted
        if not same(place.root.value, value)
    }


class _Merger:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self.texts: dict[Path, str] = {}

    def merged(self, written: Any, was: Any, now: Any) -> Any:
        """Apply the difference between `was` and `now` to `written`, which is the value in the
        file.

        Those two leave defaults out, and hold a file's text in place of a reference to it.
        """
        if same(was, now):
            return written
        if is_reference(written) and isinstance(now, str):
            return self._referred(written, now)
        if isinstance(written, dict) and isinstance(now, dict):
            return self._fields(written, was if isinstance(was, dict) else {}, now)
        if all(isinstance(each, list) for each in (written, was, now)) and len(written) == len(was):
            return [
                item if place is None else self.merged(written[place], was[place], item)
                for item, place in zip(now, pair_up(was, now), strict=True)
            ]
        return now

    def _fields(self, written: dict[str, Any], was: dict[str, Any], now: dict[str, Any]) -> Any:
        kept = {
            key: self.merged(value, was.get(key), now[key]) if key in now else value
            for key, value in written.items()
            if key in now or key not in was
        }
        return kept | {key: value for key, value in now.items() if key not in written}

    def _referred(self, reference: Any, text: str) -> Any:
        """Apply a change to a referenced file.

        A file that two places share cannot change for only one, and no file can keep a carriage
        return.
        """
        file = self._suite.texts.get(id(reference))
        if not file or self._suite.uses[file.path.resolve()] > 1 or "\r" in text:
            return text
        self.texts[file.path] = text
        return reference


def _replaced(written: Any, place: Place, entries: dict[tuple[Path, str], Any]) -> Any:
    if not isinstance(written, list):  # This file holds a single case.
        entry = entries.get((place.file.path, place.path), written)
        return [] if entry is _REMOVED else entry
    found = (entries.get((place.file.path, place.at(n).path), old) for n, old in enumerate(written))
    return [entry for entry in found if entry is not _REMOVED]


def _text(place: Place, value: Any) -> str:
    if place.file.path.suffix.lower() != ".json":
        return edited(place.file.text, value) or f"{dump(value)}\n"
    mark = uuid.uuid4().hex  # The json module cannot be told how to spell a number.
    text = json.dumps(value, indent=2, ensure_ascii=False, default=lambda word: f"{mark}{word}")
    return re.sub(f'"{mark}([^"]*)"', r"\1", text) + "\n"
