"""Holds what the files of recorded conversations share: their cases, and their assistant."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from engine.errors import Invalid
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.templates import placeholders
from engine.wording import counted, listing, quote
from testcases.imports.formats.columns import expected_check
from testcases.imports.formats.parsed_file import (
    CHOOSE_A_MODEL,
    UNCHOSEN_MODEL,
    AssistantSetup,
    CoveredFields,
    ParsedCase,
    ParsedFile,
)
from testcases.imports.formats.source import ImportOptions, Source
from testcases.imports.formats.tool_definitions import read_tool
from testcases.recorded.bugs import PASSES_ON_THE_BUG, passes_on_the_bug, require_checks
from testcases.recorded.proposals import propose
from testcases.recorded.recording import Recording, WantedChecks

ANOTHER_REPLY = "not the same reply again"
_PLAYED = frozenset({"content", "transcript", "stubs", "stub_rules", "expect", "evaluations"})


class RecordedAssistant:
    """Collects the prompts, models and tools that a file's conversations name."""

    def __init__(self) -> None:
        self._prompts, self._models = Counter[str](), Counter[str]()
        self._tools: dict[str, Any] = {}
        self._called: dict[str, None] = {}

    def add(self, prompt: str | None, model: Any, tools: Any, called: Iterable[str]) -> None:
        self._prompts.update([prompt] if prompt else [])
        self._models.update([model] if model and isinstance(model, str) else [])
        self._called |= dict.fromkeys(called)
        for tool in tools if isinstance(tools, list) else ():
            match tool:
                case {"function": {"name": name}} | {"name": name} | {"type": name}:
                    self._tools.setdefault(str(name), tool)

    def spec_for(self, source: Source, parsed_file: ParsedFile) -> Spec | None:
        """Return the draft that the cases will run on, and describe it if it is to be created."""
        if source.draft or not (self._prompts or self._tools):
            return source.draft
        parsed_file.setup = self._setup()
        with suppress(Invalid):  # Its faults are reported when the assistant is created.
            return Spec.parse(parsed_file.setup.spec)
        return None

    def _setup(self) -> AssistantSetup:
        model = max(self._models, key=self._models.__getitem__, default=UNCHOSEN_MODEL)
        setup = AssistantSetup({"provider": "main", "model": model}, takes_any_provider=True)
        if not self._models:
            setup.next_steps.append(CHOOSE_A_MODEL)
        for prompt, _ in self._prompts.most_common(1):
            # The prompt was sent as it stands, so braces in it must be filled with themselves.
            literal = {name: "{{" + name + "}}" for name in placeholders(prompt)}
            setup.spec |= {"prompt": prompt, "variables": literal}
        if len(self._prompts) > 1:
            some = counted(len(self._prompts), "system message")
            setup.warnings.append(f"The file has {some}. The draft's prompt is the commonest.")
        undefined = [name for name in self._called if name not in self._tools]
        if undefined:
            setup.warnings.append(
                f"The file does not define {listing(undefined)}. Give each a description and its "
                "parameters in the draft."
            )
        setup.spec["tools"] = []
        for name, tool in (self._tools | {name: {"name": name} for name in undefined}).items():
            try:
                setup.spec["tools"].append(read_tool(tool))
            except Invalid as error:
                setup.warnings.append(f"The tool {quote(name)} is not carried over: {error}")
        return setup


class RecordedCases:
    """Adds a case for each recording to a parsed file, as saving a turn as a test would make it."""

    def __init__(self, parsed_file: ParsedFile, spec: Spec, options: ImportOptions) -> None:
        self._file, self._spec, self._options = parsed_file, spec, options
        self._warned: set[str] = set()

    def add(self, recording: Recording, entry: ParsedCase) -> None:
        """Fill in the entry. Its data so far is the file's own, and overrides what is proposed."""
        options, own = self._options, entry.data
        checks = [*(each.dump() for each in options.evaluations), *self._of_reply(recording)]
        is_stated = any([options.expect, checks, own.get("expect"), own.get("evaluations")])
        wanted = WantedChecks(
            went_wrong=options.went_wrong, forbid_calls=options.went_wrong and not is_stated
        )
        proposed = propose(self._spec, recording, wanted)
        # Nobody chose a turn, so what is stated applies to all that are played.
        proposed["expect"] |= options.expect
        proposed["evaluations"] += checks
        entry.data = _overridden({key: value for key, value in proposed.items() if value}, own)
        entry.covers = CoveredFields(_PLAYED | own.keys())
        try:
            if options.went_wrong:
                self._require_failure(Case.parse(entry.data | {"name": "unnamed"}), recording)
        except Invalid as error:
            self._file.faults += [entry.diagnostic(p.message, p.field) for p in error.problems]
            return
        self._file.entries.append(entry)
        for warning in recording.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._file.warnings.append(entry.diagnostic(warning))

    def _of_reply(self, recording: Recording) -> list[dict[str, Any]]:
        kind, reply = self._options.expected_as, recording.turns[-1].reply
        if not (kind and reply):
            return []
        wrong = {"name": ANOTHER_REPLY, "negate": True} if self._options.went_wrong else {}
        return [reply_check(kind, reply) | wrong]

    def _require_failure(self, case: Case, recording: Recording) -> None:
        require_checks(self._spec, case, recording)
        if passes_on_the_bug(self._spec, case, recording):
            raise Invalid.at("expect", PASSES_ON_THE_BUG)


def reply_check(kind: str, reply: str) -> dict[str, Any]:
    return expected_check(kind, reply) | ({} if kind == "judge" else {"applies_to": "last"})


def _overridden(proposed: dict[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    data = proposed | dict(own)
    if isinstance(own.get("expect"), dict):
        data["expect"] = proposed.get("expect", {}) | own["expect"]
    if isinstance(own.get("evaluations"), list):
        data["evaluations"] = [*own["evaluations"], *proposed.get("evaluations", ())]
    return data
