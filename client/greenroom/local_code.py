"""Loads the user's agent, sandbox and checks, names their revision in a Spec, and attaches them."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from greenroom.agents.attachment import Attachment
from greenroom.agents.checks import functions_of
from greenroom.agents.connectors import connector_for
from greenroom.agents.handler import Parts
from greenroom.agents.loading import load_module, load_object
from greenroom.agents.revision import revision_here
from greenroom.agents.sandbox import check_sandbox_class
from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, UsageError
from greenroom.suite import FILE_NAME
from greenroom.suite.loading import Suite
from greenroom.suite.sending import send_creating

_FINISH_SECONDS = 60


class LocalCode:
    """Holds the user's loaded code and its revision. Each part is an object, or names one."""

    def __init__(
        self,
        *,
        agent: Any = None,
        sandbox: str | type | None = None,
        checks: str | ModuleType | None = None,
        revision: str | None = None,
        suite: Suite | None = None,
        reports: Iterable[Path] = (),
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        if agent is None and sandbox is None and checks is None:
            raise UsageError("Name an agent, a sandbox or a module of checks to attach.")
        self.labels = {"agent": _label(agent), "sandbox": _label(sandbox), "checks": _label(checks)}
        # This comes before the imports, which may write files.
        self.revision = _revision(revision, suite, reports, notify)
        with contextlib.redirect_stdout(sys.stderr):
            self.parts = Parts(
                None if agent is None else connector_for(_loaded(agent), _label(agent)),
                None if sandbox is None else check_sandbox_class(_loaded(sandbox), _label(sandbox)),
                None if checks is None else _checks_module(checks),
            )

    def pinned(self, spec: dict[str, Any] | None) -> dict[str, Any]:
        """Return the Spec with this revision of the code as its agent, sandbox and checks."""
        spec, attached = dict(spec or {}), {"attached": True, "revision": self.revision}
        if self.parts.agent:
            spec["agent"] = attached
        if self.parts.sandbox:
            own = spec.get("sandbox")
            has_setup = isinstance(own, dict) and "setup" in own
            spec["sandbox"] = attached | ({"setup": spec["sandbox"]["setup"]} if has_setup else {})
        if self.parts.checks:
            spec["checks_revision"] = self.revision
        return spec

    def inline_spec(self, api: Api, slug: str, suite: Suite | None) -> dict[str, Any]:
        """Return the file's Spec, or else the draft, pinned to this revision.

        A missing assistant is created.
        """
        path, spec = assistant_path(slug), suite.spec if suite else None
        try:
            spec = self.pinned(api.get(f"{path}/draft") if spec is None else spec)
        except ApiError as error:
            if error.status != 404 or suite is None or self.parts.agent is None:
                raise
            spec = self.pinned(None)
        if suite:
            suite.spec = spec
            send_creating(api, suite, lambda: api.get(f"{path}/attachments"))
        return spec

    def pin_file(self, suite: Suite) -> None:
        """Pin the Spec of a suite that is about to be pushed."""
        if suite.spec is None:
            advice = "With --agent, the file needs spec: {agent: {attached: true}}."
            other = "With --sandbox or --checks, the file needs a spec, which names their revision."
            raise UsageError(suite.top.says(advice if self.parts.agent else other))
        suite.spec = self.pinned(suite.spec)

    def pin_draft(self, api: Api, slug: str) -> str:
        """Pin the stored draft to this revision, and return its new hash."""
        path = f"{assistant_path(slug)}/draft"
        draft = api.send("GET", path)
        unchanged = {"If-Match": draft.headers["ETag"]}
        stored = api.send("PUT", path, json=self.pinned(draft.json()), headers=unchanged)
        return stored.headers["ETag"].removeprefix("W/").strip('"')

    @contextlib.contextmanager
    def attached(
        self, api: Api, slug: str, concurrency: int, *, takes_unpinned: bool = False
    ) -> Iterator[Attachment]:
        attachment = Attachment(
            api,
            slug,
            self.parts,
            revision=self.revision,
            concurrency=concurrency,
            takes_unpinned=takes_unpinned,
        )
        attachment.open()
        try:
            yield attachment
            attachment.finish(_FINISH_SECONDS)
        finally:
            attachment.close()


class Attachments(contextlib.ExitStack):
    """Attaches one `LocalCode` to each assistant that needs it, until this is closed."""

    def __init__(self, api: Api, code: LocalCode, concurrency: int) -> None:
        super().__init__()
        self.code, self._api, self._concurrency = code, api, concurrency
        self._slugs: set[str] = set()

    def attach_to(self, slug: str) -> None:
        if slug not in self._slugs:
            attached = self.code.attached(self._api, slug, self._concurrency, takes_unpinned=True)
            self.enter_context(attached)
            self._slugs.add(slug)

    def prepare(self, slug: str, body: dict[str, Any]) -> dict[str, Any]:
        """Attach to the assistant, and return a suite run's body with its Spec pinned.

        A stored version cannot be pinned, so it is played only if it names this revision, or none.
        """
        self.attach_to(slug)
        if body.get("spec") is not None:
            return body | {"spec": self.code.pinned(body["spec"])}
        if body.get("version") in (None, "draft"):
            rest = {key: value for key, value in body.items() if key != "version"}
            return rest | {"spec": self.code.inline_spec(self._api, slug, None)}
        return body


def _loaded(part: Any) -> Any:
    return load_object(part) if isinstance(part, str) else part


def _label(part: Any) -> str:
    return part if isinstance(part, str) else getattr(part, "__name__", type(part).__name__)


def _checks_module(checks: str | ModuleType) -> ModuleType:
    module = load_module(checks) if isinstance(checks, str) else checks
    if not isinstance(module, ModuleType) or not functions_of(module):
        raise UsageError(
            f"{_label(checks)} must be a module that defines a function for each check."
        )
    return module


def _revision(
    given: str | None, suite: Suite | None, reports: Iterable[Path], notify: Callable[[str], None]
) -> str:
    if given is not None:
        if not given.strip() or len(given) > 200 or not given.isprintable():
            raise UsageError("--revision must be one line of 1 to 200 characters.")
        return given.strip()
    # Cases have hashes of their own, so editing one must not void the results of the others.
    own = [place.file.path for place in (suite.top, *suite.included)] if suite else []
    found = revision_here(ignored=[Path(FILE_NAME), *own, *reports])
    if found.note:
        notify(found.note)
    return found.name
