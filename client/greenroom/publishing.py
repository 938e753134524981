"""Publishes a draft through the gate, and refuses if the draft changes meanwhile."""

from collections.abc import Callable
from typing import Any

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, NotPublished, NoVerdict
from greenroom.results import Version, read
from greenroom.waiting import WaitTimer, start


def publish(
    api: Api,
    slug: str,
    *,
    draft_hash: str | None,
    note: str,
    timer: WaitTimer,
    follow: Callable[[str], Any],
    regrade: bool = False,
    warn: Callable[[str], Any] = lambda _: None,
) -> Version:
    """Run the gate's missing cases and publish.

    `follow` waits for a suite run, and `warn` gets the gate's doubts about its judges.
    Without `draft_hash`, the current draft is published.
    """
    path = assistant_path(slug)
    options = {"regrade": True} if regrade else {}
    gate = timer.get(f"{path}/gate")
    draft_hash = draft_hash or gate["hash"]
    has_started = False
    while gate["hash"] == draft_hash:
        if not has_started and gate["state"] != "open":
            has_started = True
            if suite_run := start(api, f"{path}/gate/run", options or None)["suite_run"]:
                follow(suite_run)
        elif gate["state"] == "running":
            timer.pause(gate)
        else:
            break
        gate = timer.get(f"{path}/gate")
    for judge in gate.get("lenient_judges", ()):
        warn(
            f"A judge often passes what people failed: {judge['name']} passed "
            f"{judge['false_passes']} of {judge['labelled_failed']} such runs. "
            "See greenroom judge agreement."
        )
    try:
        return read(Version, api.post(f"{path}/publish", {"hash": draft_hash, "note": note}))
    except ApiError as error:
        if error.status != 409:
            raise
        statuses = {each["status"] for each in gate["failures"]}
        is_undecided = error.code in ("gate_not_run", "gate_running") or (
            error.code == "gate_blocked" and bool(statuses) and statuses <= {"errored", "undecided"}
        )
        raise (NoVerdict if is_undecided else NotPublished)(f"Not published. {error}") from None
