"""Lists the links of the sidebar, the tabs and the menus. A new page needs one line here."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from assistants.drafts import draft_of
from assistants.models import Assistant, Provider
from assistants.readiness import Readiness
from assistants.versions import published


@dataclass(frozen=True)
class Link:
    label: str
    url_name: str
    icon: str = ""
    scope: str = "read"


SIDEBAR = [
    Link("Assistants", "assistants", "assistant"),
    Link("All runs", "runs", "list"),
    Link("Approvals", "approvals", "shield"),
    Link("Workspace", "workspace", "settings"),
]
WORKSPACE_TABS = [
    Link("Settings", "workspace"),
    Link("Providers", "providers"),
    Link("Secrets", "secrets"),
    Link("Members", "members", scope="admin"),
    Link("API keys", "api-keys", scope="admin"),
    Link("Webhooks", "webhooks", scope="admin"),
    Link("Wallet", "wallet"),
    Link("Records", "records"),
    Link("Audit log", "audit-log", scope="admin"),
]
# These take the assistant's slug.
TABS = [
    Link("Tests", "tests"),
    Link("Assistant", "assistant"),
    Link("Bench", "bench"),
    Link("Suite runs", "suite-runs"),
    Link("Experiments", "experiments"),
    Link("Traces", "traces"),
    Link("Schedules", "schedules"),
    Link("Versions", "versions"),
    Link("Publish", "publish"),
]
TESTS_MENU = [
    Link("Import", "import", "upload", "write"),
    Link("Export", "export", "download"),
    Link("Coverage", "coverage", "target"),
    Link("Flaky cases", "flaky", "flaky"),
    Link("Review", "review", "edit", "write"),
    Link("Judge agreement", "judge-agreement", "compare"),
    Link("Baselines", "baselines", "branch"),
]
# These take the id of a run, and of a suite run.
RUN_ACTIONS = [
    Link("Save as test", "save-as-test", "plus", "write"),
    Link("Compare", "diff-runs", "compare"),
]
SUITE_RUN_ACTIONS = [Link("Compare", "compare", "compare")]


def links(request: HttpRequest, listed: list[Link], *args: Any) -> list[dict[str, Any]]:
    """Return the links that the actor may follow, and mark the present page's as `current`."""
    actor = getattr(request, "actor", None)
    found = []
    for link in listed:
        if actor and link.scope in actor.scopes:
            url = reverse(link.url_name, args=args)
            current = f"{request.path}/".startswith(f"{url}/")
            found.append({"label": link.label, "icon": link.icon, "url": url, "current": current})
    return found


def _workspace_tabs(request: HttpRequest) -> list[dict[str, Any]]:
    first, *others = links(request, WORKSPACE_TABS)  # The first URL is a prefix of the others.
    return [first | {"current": not any(link["current"] for link in others)}, *others]


def is_scripted(assistant: Assistant) -> bool:
    """Say whether the demo's stand-in answers for the draft."""
    stand_ins = Provider.objects.of(assistant.workspace_id).filter(stand_in=True)
    names = list(stand_ins.values_list("name", flat=True))
    return bool(names) and draft_of(assistant).provider in names


def _why_not_served(assistant: Assistant) -> list[str]:
    return Readiness(assistant.workspace_id).why_not_served(published(assistant))


def frame(request: HttpRequest) -> dict[str, Any]:
    """Build the context that every template gets. Links are computed only when rendered."""
    actor, assistant = getattr(request, "actor", None), getattr(request, "assistant", None)
    return {
        "workspace": actor and actor.workspace,
        "can": dict.fromkeys(actor.scopes if actor else (), True),
        "assistant": assistant,
        "sidebar": lambda: links(request, SIDEBAR),
        "tabs": lambda: links(request, TABS, assistant.slug) if assistant else [],
        "workspace_tabs": lambda: _workspace_tabs(request),
        "draft_is_scripted": lambda: bool(assistant and is_scripted(assistant)),
        "why_not_served": lambda: _why_not_served(assistant) if assistant else [],
        "theme": request.COOKIES.get("theme", ""),
        "signup_is_open": settings.SIGNUP,
        "has_passwords": settings.PASSWORDS,
        "has_sso": bool(settings.OIDC_ISSUER),
    }
