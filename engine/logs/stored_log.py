"""Writes a run log for storage, and reads it back.

Format 1 is the log as JSON, with every prompt written out. Format 2 adds `prompts`, the nodes of a
`PromptTree`, and gives each model call a `prompt` of node numbers in place of its `messages`. The
tree may begin with what is stored elsewhere, for several logs to share: the `earlier` messages, and
then the earlier turns in the form in which they were `judged`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from engine.logs.prompts import LoggedMessages, PromptTree, between_marks
from engine.logs.run_log import RunLog
from engine.messages import StoredMessage

_IN_STEPS = {"__all__": {"steps": {"__all__": {"messages"}}}}
_WITHOUT_PROMPTS: Any = {"turns": _IN_STEPS, "evaluations": _IN_STEPS}


def earlier_messages(log: RunLog) -> list[StoredMessage]:
    """Return the messages of earlier turns that a production turn's prompt repeats."""
    for call in log.model_calls():
        if call.role == "assistant":
            said = [message for message in call.messages if message["role"] != "system"]
            users = [place for place, message in enumerate(said) if message["role"] == "user"]
            return said[: users[-1]] if users else []
    return []


def judged_turns(log: RunLog) -> list[StoredMessage]:
    """Return the earlier turns that a judge's prompt repeats, as one message of pieces for each.

    They hold no mark, so the next turn's prompt begins with the same ones.
    """
    for call in reversed(list(log.model_calls())):
        if call.role == "judge" and call.messages and (marked := between_marks(call.messages[-1])):
            turns, start, pieces = [], 0, marked[1]
            for end, piece in enumerate(pieces, 1):
                if piece.endswith("<user-"):
                    turns.append({"role": "user", "pieces": pieces[start:end]})
                    start = end
            if len(turns) > 1:
                return turns
    return []


def pack(
    log: RunLog, earlier: Sequence[StoredMessage] = (), judged: Sequence[StoredMessage] = ()
) -> bytes:
    """Serialize a log. One with a single prompt has nothing to share, so it takes format 1."""
    calls = list(log.model_calls())
    if len(calls) < 2 and not earlier and not judged:
        return log.model_dump_json().encode()
    tree = PromptTree.starting_with(earlier, _pieces(judged))
    shared = len(tree.nodes)
    stored = log.model_dump(mode="json", exclude=_WITHOUT_PROMPTS)
    for call, step in zip(calls, _model_calls(stored), strict=True):
        step["prompt"] = tree.add(call.role, call.messages).ends
    return to_json(stored | {"format": 2, "prompts": tree.nodes[shared:]})


def unpack(
    stored: dict[str, Any],
    earlier: Sequence[StoredMessage] = (),
    judged: Sequence[StoredMessage] = (),
) -> RunLog:
    """Read a stored log of either format. `earlier` and `judged` must be what `pack` was given."""
    log = RunLog.model_validate(stored | {"format": 1})
    if stored.get("format") == 2:
        tree = PromptTree.starting_with(
            earlier, _pieces(judged), more=map(tuple, stored["prompts"])
        )
        for call, step in zip(log.model_calls(), _model_calls(stored), strict=True):
            call.messages = LoggedMessages(tree, step["prompt"])
    return log


def _pieces(judged: Sequence[StoredMessage]) -> list[str]:
    return [piece for turn in judged for piece in turn["pieces"]]


def _model_calls(stored: dict[str, Any]) -> Iterator[dict[str, Any]]:
    holders = (*stored["turns"], *stored["evaluations"])
    return (step for each in holders for step in each["steps"] if step["type"] == "model_call")
