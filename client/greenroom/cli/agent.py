"""Loads the user's agent for `attach` and for the `--agent` option."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.terminal import note, warn
from greenroom.errors import ApiError, UsageError
from greenroom.suite import FILE_NAME
from greenroom.suite.loading import Suite
from greenroom.suite.sending import send_creating

if TYPE_CHECKING:
    from greenroom.agents.attachment import Attachment

_FINISH_SECONDS = 60

AgentOption = Annotated[
    str | None,
    typer.Option("--agent", metavar="MODULE:OBJECT", help="The agent in your code, as app:agent."),
]
RevisionOption = Annotated[
    str | None,
    typer.Option(
        "--revision",
        metavar="NAME",
        help="The agent's revision. By default, the git commit and a digest of what has changed.",
    ),
]
ConcurrencyOption = Annotated[
    int,
    typer.Option("--concurrency", min=1, max=200, metavar="N", help="The agent's turns at once."),
]
CONCURRENCY = 8


class LocalAgent:
    """Holds the user's loaded agent and the revision that identifies its code."""

    def __init__(
        self,
        reference: str,
        revision: str | None,
        suite: Suite | None,
        reports: Iterable[Path] = (),
    ) -> None:
        from greenroom.agents.connectors import connector_for
        from greenroom.agents.loading import load_object

        self.reference = reference
        # This comes before the import, which may write files.
        self.revision = _revision(revision, suite, reports)
        with contextlib.redirect_stdout(sys.stderr):
            self.connector = connector_for(load_object(reference), reference)

    @classmethod
    def chosen(
        cls,
        reference: str | None,
        revision: str | None,
        suite: Suite | None,
        reports: Iterable[Path] = (),
    ) -> "LocalAgent | None":
        if reference is None and revision is not None:
            raise UsageError("--revision names the code of an agent, so it needs --agent.")
        return None if reference is None else cls(reference, revision, suite, reports)

    def pinned(self, spec: dict[str, Any] | None) -> dict[str, Any]:
        """Return the Spec with this revision of the code as its agent."""
        return (spec or {}) | {"agent": {"attached": True, "revision": self.revision}}

    def inline_spec(self, api: Api, slug: str, suite: Suite | None) -> dict[str, Any]:
        """Return the file's Spec, or else the draft, pinned to this revision.

        A missing assistant is created.
        """
        path, spec = assistant_path(slug), suite.spec if suite else None
        try:
            spec = self.pinned(api.get(f"{path}/draft") if spec is None else spec)
        except ApiError as error:
            if error.status != 404 or suite is None:
                raise
            spec = self.pinned(None)
        if suite:
            suite.spec = spec
            send_creating(api, suite, lambda: api.get(f"{path}/attachments"))
        return spec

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
    ) -> Iterator["Attachment"]:
        from greenroom.agents.attachment import Attachment

        attachment = Attachment(
            api,
            slug,
            self.connector,
            revision=self.revision,
            concurrency=concurrency,
            takes_unpinned=takes_unpinned,
        )
        with contextlib.redirect_stdout(_OwnOutput(sys.stdout)):
            announced = attachment.open()
            try:
                self._say_notes(slug, announced)
                yield attachment
                if attachment.failure:
                    warn(f"The agent stopped taking turns. {attachment.failure}")
                attachment.finish(_FINISH_SECONDS)
            finally:
                attachment.close()

    def _say_notes(self, slug: str, announced: Any) -> None:
        connector = self.connector
        note(
            f"Attached {self.reference} ({connector.framework}) to {slug}, "
            f"at revision {self.revision}."
        )
        if not connector.applies_stubs:
            warn("Stubs cannot apply to it: its tools run for real, and a case with stubs errors.")
        else:
            note(("Note: ", "dim"), "Its tools are stubbed, unless the Spec has case_runs: live.")
        for line in connector.notes:
            note(("Note: ", "dim"), line)
        if not announced["counts_at_gate"]:
            note(("Note: ", "dim"), 'This key lacks "write", so its results do not open the gate.')


def attached(
    agent: LocalAgent | None, api: Api, slug: str, concurrency: int
) -> contextlib.AbstractContextManager[object]:
    return agent.attached(api, slug, concurrency) if agent else contextlib.nullcontext()


def _revision(given: str | None, suite: Suite | None, reports: Iterable[Path]) -> str:
    from greenroom.agents.revision import revision_here

    if given is not None:
        if not given.strip() or len(given) > 200 or not given.isprintable():
            raise UsageError("--revision must be one line of 1 to 200 characters.")
        return given.strip()
    # Cases have hashes of their own, so editing one must not void the results of the others.
    own = [place.file.path for place in (suite.top, *suite.included)] if suite else []
    found = revision_here(ignored=[Path(FILE_NAME), *own, *reports])
    if found.note:
        note(("Note: ", "dim"), found.note)
    return found.name


class _OwnOutput:
    """Keeps standard output for the command, and sends what the agent prints to standard error."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        is_command = threading.current_thread() is threading.main_thread()
        return getattr(self._stream if is_command else sys.stderr, name)
