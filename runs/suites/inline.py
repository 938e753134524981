"""Stops a key that may only test from sending the workspace's secrets to a new URL."""

from collections.abc import Iterator
from typing import Any

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.errors import Invalid, Problem
from runs.suites.selection import SuiteRequest
from testcases.finding import active_cases
from workspaces.actors import Actor


def check_inline(actor: Actor, assistant: Assistant, request: SuiteRequest) -> None:
    problems = list(_new_live_tools(assistant, request))
    if "write" not in actor.scopes:  # A caller with `write` could store the same anyway.
        problems += _new_uses_of_secrets(assistant, request)
    if problems:
        raise Invalid(problems)


def _new_live_tools(assistant: Assistant, request: SuiteRequest) -> Iterator[Problem]:
    if request.spec is None:
        return
    stored = [tool.dump() for tool in draft_of(assistant).tools]
    for place, tool in enumerate(request.spec.tools):
        if tool.case_runs == "live" and tool.dump() not in stored:
            yield Problem(
                f"spec.tools.{place}.case_runs",
                f'An inline Spec may call "{tool.id}" live only if the stored draft defines it in '
                "exactly this way. Push the tool first, or use case_runs: stub.",
            )


def _new_uses_of_secrets(assistant: Assistant, request: SuiteRequest) -> list[Problem]:
    spec = request.spec.dump() | {"tools": []} if request.spec else {}
    tests = [{"evaluations": case.body.get("evaluations")} for case in request.tests or ()]
    if not (wanted := list(_uses({"spec": spec, "tests": tests}))):
        return []
    cases = active_cases(assistant).filter(snapshot__body__icontains="secret")
    draft = draft_of(assistant).dump()
    stored = [draft, *cases.values_list("snapshot__body", flat=True)]
    known = {(url, secret) for _, url, secret in _uses(stored)}
    # These two post JSON that the caller writes, so a real tool's URL must not stand in for them.
    same_part = {
        f"spec.{part}.headers": {(url, secret) for _, url, secret in _uses(draft.get(part))}
        for part in ("sandbox", "agent")
        if part == "sandbox" or "request" in spec.get("agent", ())
    }
    return [
        Problem(
            field,
            f'Without the write scope, the secret "{secret}" may go only to a URL to which the '
            + (
                "stored draft sends it from this field."
                if field in same_part
                else "stored draft or a stored case sends it."
            )
            + " Push this one first.",
        )
        for field, url, secret in wanted
        if (url, secret) not in same_part.get(field, known)
    ]


def _uses(data: Any, field: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield the field, URL and secret's name of each agent, sandbox or check that sends one."""
    if isinstance(data, dict):
        url, headers = data.get("url"), data.get("headers")
        if isinstance(url, str) and isinstance(headers, dict):
            named = (value.get("secret") for value in headers.values() if isinstance(value, dict))
            yield from ((f"{field}headers", url, str(secret)) for secret in named)
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _uses(value, f"{field}{key}.")
