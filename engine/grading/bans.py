"""Holds what the two bans share: `not_called` and a negated `tool_sequence`.

A ban passes when nothing happens, so it must name a real tool, and count calls that went wrong.
"""

from engine.errors import RunError, did_you_mean
from engine.grading.checks.base import SpecView
from engine.logs.run_log import Turn
from engine.logs.steps import Card, ToolCall
from engine.wording import listing, quote


def is_attempt(call: ToolCall) -> bool:
    """Say whether a call breaks a ban.

    Only a declined card excuses one, because a form that was declined was still shown.
    """
    return call.status != "declined" or call.mode is not None


def ban_warning(tool: str, turns: list[Turn], spec: SpecView) -> str | None:
    """Say why a ban that held may prove little. Raise `RunError` if the agent has no such tool."""
    steps = [step for turn in turns for step in turn.steps]
    if any(isinstance(s, Card) and s.tool == tool and s.by_default for s in steps):
        return (
            f"The model asked to call {tool}. Only the approval card stopped it, "
            "which is declined because the case does not name it in approve."
        )
    declared = [each.id for each in spec.tools]
    if not spec.target.runs_own_tools or tool in declared:
        return None
    lists = [turn.agent_tools for turn in turns if turn.agent_tools is not None]
    known = sorted({name for each in lists for name in each})
    if lists and tool not in known:
        hint = did_you_mean(tool, [*known, *declared]) or f" It has {listing(known) or 'none'}."
        raise RunError(
            f"The agent has no tool {quote(tool)}.{hint} "
            "If it gets the tool only at times, add it to the Spec's tools."
        )
    if declared and not lists:
        return f"The Spec's tools do not list {tool}. If the agent lacks it, the ban cannot fail."
    return None
