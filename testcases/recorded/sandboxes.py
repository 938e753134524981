"""Gives a saved case the sandbox's setup, and expects what the recorded turns changed in it."""

from typing import Any

import orjson

from engine.comparison.matchers import escaped, escaped_key
from engine.comparison.matching import is_equal
from engine.schema.spec import Spec
from engine.templates import texts_in
from testcases.recorded.recording import Recording

_MOST_BYTES = 5_000
_UNCHANGED: Any = object()


def expected_state(spec: Spec, recording: Recording) -> dict[str, Any]:
    """Return `{state}` with the parts that differ from the setup, or nothing if none do."""
    played = recording.sandbox
    if played is None or not played.has_final_state or spec.sandbox is None:
        return {}
    setup = spec.sandbox.setup if played.setup is None else played.setup
    changed = _changes({} if setup is None else setup, played.state)
    if changed is _UNCHANGED:
        return {}
    written = orjson.dumps(changed)
    # Braces would be read as a placeholder.
    if len(written) > _MOST_BYTES or any("{{" in t for t in texts_in(changed)):
        recording.warnings.append(
            "The sandbox's state is too large to expect as it is, or holds {{. "
            "Name the parts that matter in expect.state."
        )
        return {}
    recording.warnings.append(
        "expect.state holds what differs from the setup. Remove from it whatever changes from "
        "run to run, such as times and new ids."
    )
    return {"state": changed}


def _changes(before: Any, after: Any) -> Any:
    """Return a wanted value for what differs, in which a removed key is `$absent`."""
    if not isinstance(before, dict) or not isinstance(after, dict):
        return _UNCHANGED if is_equal(before, after) else escaped(after)
    found = {k: _changes(before[k], v) if k in before else escaped(v) for k, v in after.items()}
    found |= {key: {"$absent": True} for key in before if key not in after}
    return {
        escaped_key(k): value for k, value in found.items() if value is not _UNCHANGED
    } or _UNCHANGED
