"""Reads a turn and its history from the log of a trace.

An app that opens no span around a turn sends a trace for each model call. The prompt of each
repeats the calls before it, by which the pieces are joined again.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import orjson

from engine.logs.run_log import RunLog, Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.messages import from_stored
from engine.schema.content import Part, TextPart, text_of
from testcases.recorded.history import turns_of_messages


@dataclass(frozen=True)
class TurnInTrace:
    earlier: list[Turn]
    """These are the turns before it, as its model was told them."""
    turn: Turn
    answered: list[ToolCall]
    """An earlier trace asked for these calls of the turn, and this one began with their results."""

    @classmethod
    def of(cls, log: RunLog, place: int = -1) -> Self:
        turn = log.turns[place]
        *earlier, begun = _told(turn) or [*log.turns[:place], Turn()]
        before_the_model = takewhile(lambda step: step.type != "model_call", turn.steps)
        told = {call.tool for call in _calls(begun)}
        answered = [s for s in before_the_model if isinstance(s, ToolCall) and s.tool in told]
        # The user may have sent several messages in a row, of which the log has the last.
        content = [*begun.content[: -len(turn.content)], *turn.content]
        return cls(earlier, turn.model_copy(update={"content": content}), answered)

    @property
    def begins_at(self) -> Hashable:
        """Return the point of the conversation at which the piece before this one must end."""
        if not self.answered:
            return _said_in(self.earlier)
        return _said_in(self.earlier), text_of(self.turn.content), *map(_identity, self.answered)

    @property
    def ends_at(self) -> Hashable:
        if not self.is_unfinished:
            return _said_in([*self.earlier, self.turn])
        calls = map(_identity, _calls(self.turn))
        return _said_in(self.earlier), text_of(self.turn.content), *calls

    @property
    def awaits_a_result(self) -> bool:
        return self.is_unfinished and any(call.status == "waiting" for call in _calls(self.turn))

    @property
    def is_unfinished(self) -> bool:
        return self.turn.final_action is None

    def goes_on_in(self, later: "TurnInTrace") -> bool:
        mine = [_identity(call) for call in _calls(self.turn)]
        theirs = [_identity(call) for call in later.answered]
        is_same_turn = _said_in(self.earlier) == _said_in(later.earlier) and (
            self.turn.content == later.turn.content
        )
        is_next = bool(mine) and mine == theirs[: len(mine)]
        return self.is_unfinished and is_next and is_same_turn


def _said_in(turns: Iterable[Turn]) -> tuple[tuple[str, str], ...]:
    return tuple((text_of(turn.content).strip(), (turn.reply or "").strip()) for turn in turns)


def joined(pieces: Iterable[TurnInTrace]) -> list[TurnInTrace]:
    """Keep only the last piece of each turn. They must be of one session, and in order."""
    turns: list[TurnInTrace] = []
    for piece in pieces:
        if turns and turns[-1].goes_on_in(piece):
            turns.pop()
        turns.append(piece)
    return turns


def _told(turn: Turn) -> list[Turn]:
    """Return the turns in the prompt that holds most of them, and ends with this turn's message.

    An app may also ask a model for something else, as to classify the message.
    """
    said, longest = text_of(turn.content).strip(), list[Turn]()
    for call in _model_calls(turn):
        told = turns_of_messages(from_stored(call.messages))
        if len(told) > len(longest) and said in text_of(told[-1].content):
            longest = told
    for each in longest:
        each.content = list(map(_kept_part, each.content))
    return longest


def _kept_part(part: Part) -> Part:
    """Put words in place of an embedded file, of which a logged prompt keeps only the start."""
    if part.type != "text" and part.file_uri.startswith("data:") and "…" in part.file_uri:
        return TextPart(type="text", text=f"[{part.type} that the trace's log does not keep]")
    return part


def _model_calls(turn: Turn) -> list[ModelCall]:
    return [s for s in turn.steps if isinstance(s, ModelCall) and s.role == "assistant"]


def _calls(turn: Turn) -> list[ToolCall]:
    return [step for step in turn.steps if isinstance(step, ToolCall)]


def _identity(call: ToolCall) -> tuple[str, str, bytes]:
    return call.id, call.tool, orjson.dumps(call.arguments, option=orjson.OPT_SORT_KEYS)
