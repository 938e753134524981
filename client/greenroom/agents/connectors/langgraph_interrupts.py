"""Works out the value with which a case resumes a LangGraph interrupt."""

from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages

from greenroom.agents.case_answers import DECLINED, CaseAnswers, mentions


def resume_value(asked: Any, nodes: list[str], values: dict[str, Any], answers: CaseAnswers) -> Any:
    """Answer the value of an interrupt in one of `nodes`, or return None if the case does not."""
    if isinstance(asked, dict) and "action_requests" in asked:  # HumanInTheLoopMiddleware
        decided = answers.decide([(one["name"], one["args"]) for one in asked["action_requests"]])
        return decided and {"decisions": list(map(_decision, decided))}
    if isinstance(asked, dict) and asked.get("type") == "tool_approval":  # Its per_call mode
        decided = answers.decide([(asked["name"], asked["args"])])
        return decided and _decision(decided[0])

    calls = _open_calls(values)
    concerned = [call for call in calls if mentions(asked, call[0])]
    named = [call for call in concerned or calls if call[0] in answers.approve]
    # The interrupt may guard a step that is not a tool, which the case names by its node.
    steps = [(name, {"request": asked}) for name in nodes if name in answers.approve]
    steps = steps or [(n, {"request": asked}) for n in answers.approve if mentions(asked, n)]
    if not named and not steps:
        askers = [*nodes, *(name for name, _ in calls)]
        if (given := answers.provide(askers, asked, or_only=not calls)) is not None:
            return given
    decided = answers.decide((concerned or named) if named else steps or concerned or calls)
    return decided and all(decided)


def _decision(approved: bool) -> dict[str, str]:
    return {"type": "approve"} if approved else {"type": "reject", "message": DECLINED}


def _open_calls(values: dict[str, Any]) -> list[tuple[str, Any]]:
    last = convert_to_messages(values.get("messages", [])[-1:])
    calls = last[0].tool_calls if last and isinstance(last[0], AIMessage) else ()
    return [(call["name"], call["args"]) for call in calls]
