"""Takes a grade off a log, so that the same conversation can be graded afresh."""

from engine.logs.run_log import FAILING_ENDINGS, PlayResult, RunLog

# A log without `play` tells these two findings of playing apart only by their words.
_OUT_OF_REPLIES = ("The run asked for reply ", "A message got through to the model, but replies")
_EARLY_ENDINGS = {
    "gave_up": "The simulated user gave up.",
    "turn_limit": "The conversation reached its limit of ",
}
_COST_WARNING = "The cost includes "


def ungraded(log: RunLog) -> RunLog:
    """Return the log as playing left it. The copy shares its turns with the original."""
    play = log.play or _recovered(log)
    return log.model_copy(
        update={
            "play": play,
            "status": "failed" if play.failed else "running",
            "ending": play.ending,
            "reason": play.reason,
            "warnings": list(play.warnings),
            "usage": play.usage,
            "evaluations": [],
            "checks_nothing": False,
            "refusing_provider": log.refusing_provider if play.ending == "error" else None,
            "error_code": log.error_code if play.ending in ("error", "budget") else None,
        }
    )


def play_result(log: RunLog) -> PlayResult:
    """Read what playing found from a log that has just been played."""
    return PlayResult(
        ending=log.ending,
        reason=log.reason,
        failed=log.status == "failed",
        warnings=list(log.warnings),
        usage=log.usage,
    )


def ended_as_expected(log: RunLog) -> bool:
    """Say whether a graded run's case expected the way in which it ended."""
    wanted = ("expect", "ending", "passed")
    return any((each.type, each.name, each.outcome) == wanted for each in log.evaluations)


def _recovered(log: RunLog) -> PlayResult:
    """Work out what playing found, for a log that was stored without `play`.

    If grading itself ran out of money or time, it overwrote the ending, and the log stays errored.
    The usage still includes the checks' calls, but checks read only the assistant's share.
    """
    failed = log.ending == "no_reply" and log.reason.startswith(_OUT_OF_REPLIES)
    warnings = [each for each in log.warnings if not each.startswith(_COST_WARNING)]
    reason = log.reason
    if (log.status != "running" and log.ending == "completed" and log.played) or (
        log.ending in FAILING_ENDINGS and ended_as_expected(log) and not failed
    ):
        reason = ""
    elif opening := _EARLY_ENDINGS.get(log.ending or ""):
        warnings = [each for each in warnings if not each.startswith(opening)]
        turns = sum(1 for turn in log.turns if turn.content)
        reason = opening if log.ending == "gave_up" else f"{opening}{turns} turns."
    return PlayResult(
        ending=log.ending, reason=reason, failed=failed, warnings=warnings, usage=log.usage
    )
