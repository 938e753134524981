"""Reads run logs as the API gives them."""


def steps(run, kind):
    return [step for turn in run["turns"] for step in turn["steps"] if step["type"] == kind]


def tool_calls(run, *fields):
    """For each call in order, these fields of it, or the one field alone."""
    found = [tuple(call[field] for field in fields) for call in steps(run, "tool_call")]
    return found if len(fields) > 1 else [value for (value,) in found]


def statuses(runs):
    return {name: run["status"] for name, run in runs.items()}
