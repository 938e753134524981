"""Splits the change between two prompts into edits, and writes the prompt with any set of them."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product
from typing import NamedTuple

from engine import limits
from engine.experiments.prompt_parts import PromptPart, split_prompt

_NUMBER = re.compile(r"(\s*\(?)(\d{1,3})(?=[.)]\s|、)")
# Two sentences that share this much of their pairs of letters are one sentence, reworded.
_ALIKE = 0.5


class _Row(NamedTuple):
    """Holds the place of one sentence on each side, or None where that side lacks it."""

    old: int | None
    new: int | None


class PromptChange:
    def __init__(self, before: str, after: str) -> None:
        self._before, self._after = before, after
        self._old, self._new = split_prompt(before), split_prompt(after)
        # Where both sides count their items in order, a new number only follows from other edits.
        self._is_counted = all(_counted(side) == side for side in (before, after))
        was, now = ([self._wording(part) for part in side] for side in (self._old, self._new))
        self._rows = list(_aligned(was, now, moved := _moves(was, now)))
        changed = [r for r in self._rows if None in r or was[r.old or 0] != now[r.new or 0]]
        # A move has a row where the sentence was and one where it is, and both are one edit.
        whole = {_Row(old, None): _Row(old, new) for old, new in moved.items()}
        whole |= {_Row(None, new): _Row(old, new) for old, new in moved.items()}
        # Additions come first and removals last. A search makes the edits in this order, so it
        # does not blame the removal of what another edit says again elsewhere.
        edits = sorted(
            dict.fromkeys(whole.get(row, row) for row in changed),
            key=lambda edit: (edit.new is None) - (edit.old is None),
        )
        numbers = {edit: number for number, edit in enumerate(edits)}
        self._edit_of = {row: numbers[whole.get(row, row)] for row in changed}
        self.edits = [(_text(self._old, each.old), _text(self._new, each.new)) for each in edits]
        """Each has its sentence before and after. They are equal if it was moved."""
        # Line breaks and indents around the sentences that stayed are one more edit, the last.
        self._layout = len(edits)
        if (laid_out := self._written({self._layout})).strip() != before.strip():
            self.edits.append((before, laid_out))

    def _wording(self, part: PromptPart) -> str:
        number = _NUMBER.match(part.text) if self._is_counted else None
        return f"{number[1]}1{part.text[number.end() :]}" if number else part.text

    def with_edits(self, made: Collection[int]) -> str:
        if not made or len(made) == len(self.edits):
            return self._after if made else self._before
        return self._written(made if self._layout < len(self.edits) else {*made, self._layout})

    def _written(self, made: Collection[int]) -> str:
        kept: list[tuple[_Row, PromptPart]] = []
        for row in self._rows:
            is_undone = self._edit_of.get(row, self._layout) not in made
            place, side = (row.old, self._old) if is_undone else (row.new, self._new)
            if place is not None:
                kept.append((row, side[place]))
        is_new = self._layout in made
        gaps = [self._gap(row, after, is_new) for (row, _), (after, _) in pairwise(kept)]
        gaps += [part.gap for part in self._new[-1:]]
        prompt = "".join(
            part.source.rstrip() + gap for (_, part), gap in zip(kept, gaps, strict=False)
        )
        return _counted(prompt) if self._is_counted else prompt

    def _gap(self, row: _Row, following: _Row, is_new: bool) -> str:
        """Part two sentences as a side that has both does, or else as widely as either was."""
        near = []
        sides = list(zip((self._old, self._new), row, following, strict=True))
        for side, one, other in reversed(sides) if is_new else sides:
            if one is not None and other == one + 1:
                return side[one].gap
            near += [side[one].gap] if one is not None and one + 1 < len(side) else []
            near += [side[other - 1].gap] if other else []
        return max(near, key=lambda gap: (gap.count("\n"), len(gap)), default=" ")


def _text(parts: Sequence[PromptPart], place: int | None) -> str | None:
    return None if place is None else parts[place].text


def _counted(prompt: str) -> str:
    """Number the items of each list from 1. Any other text that is not indented ends a list."""
    counts: dict[int, int] = {}
    sources, starts_a_line = [], True
    for part in split_prompt(prompt):
        source = part.source
        if starts_a_line:
            depth, number = len(source) - len(source.lstrip()), _NUMBER.match(source)
            counts = {at: count for at, count in counts.items() if at < depth + bool(number)}
            if number:
                counts[depth] = counts.get(depth, 0) + 1
                source = f"{number[1]}{counts[depth]}{source[number.end() :]}"
        sources.append(source)
        starts_a_line = "\n" in part.gap
    return "".join(sources)


def _moves(was: list[str], now: list[str]) -> dict[int, int]:
    """Map the old place of each sentence that only moved to its new one."""
    blocks = [each for each in SequenceMatcher(None, was, now).get_opcodes() if each[0] != "equal"]
    added: dict[str, list[int]] = {}
    for new in (new for *_, c, d in blocks for new in range(c, d)):
        added.setdefault(now[new], []).append(new)
    removed = (old for _, a, b, *_ in blocks for old in range(a, b))
    return {old: added[was[old]].pop() for old in removed if added.get(was[old])}


def _aligned(was: list[str], now: list[str], moved: dict[int, int]) -> Iterator[_Row]:
    arrived = set(moved.values())
    for kind, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes():
        if kind == "equal":
            yield from map(_Row, range(a, b), range(c, d))
            continue
        olds = {at: was[at] for at in range(a, b) if at not in moved}
        news = {at: now[at] for at in range(c, d) if at not in arrived}
        for old, new in [*_reworded(olds, news), (b, d)]:
            yield from (_Row(at, None) for at in range(a, old))
            yield from (_Row(None, at) for at in range(c, new))
            if old < b:
                yield _Row(old, new)
            a, c = old + 1, new + 1


def _reworded(olds: dict[int, str], news: dict[int, str]) -> list[tuple[int, int]]:
    """Pair each sentence with its new wording, which is alike or stands alone in its place."""
    if max(len(olds), len(news)) > limits.EXPERIMENT_CHANGES:
        return list(zip(olds, news, strict=False))  # There are too many edits to search anyway.
    was, now = ({at: set(pairwise(text.lower())) for at, text in s.items()} for s in (olds, news))
    alike = [
        (-2 * len(was[old] & now[new]) / (len(was[old]) + len(now[new]) or 1), old, new)
        for old, new in product(olds, news)
    ]
    pairs: list[tuple[int, int]] = []
    for _, old, new in sorted(each for each in alike if -each[0] >= _ALIKE):
        if all((old - a) * (new - c) > 0 for a, c in pairs):
            pairs.append((old, new))
    ends = [(-1, -1), *sorted(pairs), (max(olds, default=0) + 1, max(news, default=0) + 1)]
    for (a, c), (b, d) in pairwise(ends):
        left, right = [at for at in olds if a < at < b], [at for at in news if c < at < d]
        if len(left) == len(right) == 1:
            pairs.append((left[0], right[0]))
    return sorted(pairs)
