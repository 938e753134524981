"""Imports all of a file's cases or none. An existing case is matched by its name and updated."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from assistants.drafts import AssistantSettings, create_assistant, draft_of
from assistants.models import Assistant, Provider
from assistants.snapshots import load_spec
from assistants.versions import versions_of
from engine import limits
from engine.errors import Invalid, Problem, RunError
from engine.linting.problems import case_problems
from engine.schema.case import Case
from engine.schema.guards import InputGuard
from engine.schema.spec import Spec
from engine.templates import placeholders
from engine.wording import quote
from testcases.finding import active_cases, case_data
from testcases.imports.formats import read_cases
from testcases.imports.formats.parsed_file import ColumnReading, Diagnostic, ParsedCase, ParsedFile
from testcases.imports.formats.source import Attachments, ImportOptions, Source, TableRefused
from testcases.imports.merging import merged
from testcases.imports.naming import name_entries
from testcases.imports.previewing import described_checks
from testcases.imports.setups import advice_on_existing, matrix_of, new_assistant
from testcases.matching import match_by_name
from testcases.models import TestCase
from testcases.snapshots import check_cases
from testcases.writing import CaseWrites, cases_state
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import prepare_then_write
from workspaces.encryption import unseal
from workspaces.errors import NotFound
from workspaces.ids import new_id
from workspaces.models import Secret

Action = Literal["created", "updated", "unchanged"]

_PREVIEWED = 100
_PLACE = re.compile(r"(?:Line|Row) ([0-9]+)")


@dataclass(frozen=True)
class PreviewedCase:
    name: str
    where: str
    action: Action
    case: dict[str, Any]
    checks: list[str]
    """Each evaluation and expectation in a line, with the values that it will check."""


class ImportReport(BaseModel):
    created: int
    updated: int
    unchanged: int
    warnings: list[str]
    dry_run: bool
    format: str
    sheet: str | None
    sheets: list[str]
    columns: list[ColumnReading]
    """How each column of a table was read."""
    assistant_created: bool
    next_steps: list[str]
    """What is left to do before the cases can run."""
    variants: list[dict[str, Any]]
    """These are the file's several models. A matrix that names no variants compares them."""
    cases: list[PreviewedCase]
    """In a dry run, this holds the first 100 cases as they would be stored."""


class _Change(NamedTuple):
    entry: ParsedCase
    case: Case
    stored: TestCase | None
    action: Action


@dataclass
class _Plan:
    changes: list[_Change] = field(default_factory=list)

    def of(self, action: Action) -> list[_Change]:
        return [change for change in self.changes if change.action == action]


def import_file(
    actor: Actor,
    slug: str,
    *,
    filename: str,
    data: bytes,
    options: ImportOptions,
    attachments: Attachments | None = None,
) -> ImportReport:
    """Import a file, or raise `Invalid` with every fault.

    Each message begins with its line or row.
    """
    assistant = Assistant.objects.of(actor.workspace).filter(slug=slug).first()
    if assistant is None and not options.create:
        raise NotFound("There is no such assistant.")
    if len(data) > limits.IMPORT_BYTES:
        most = limits.IMPORT_BYTES // limits.MB
        raise Invalid.at("file", f"The file is larger than {most} MB.", "too_large")
    draft = draft_of(assistant) if assistant else None
    variables = [*placeholders(draft.prompt or ""), *draft.variables] if draft else []
    guards, secrets = _guards(assistant, draft), _secrets(actor)
    source = Source(filename, data, options, attachments, variables, draft, guards, secrets)
    parsed_file = _read(source)
    if assistant is None or draft is None:
        settings, next_steps = new_assistant(actor, slug, source, parsed_file)
        draft = settings.draft
    else:
        settings, next_steps = None, advice_on_existing(draft, parsed_file)
    variants, matrix_steps = matrix_of(actor, slug, parsed_file)
    if options.dry_run:
        plan = _plan(actor, assistant, source, parsed_file)
    else:
        plan = prepare_then_write(
            actor.workspace.id,
            partial(cases_state, assistant) if assistant else lambda: None,
            partial(_prepare, actor, assistant, settings, variants, source, parsed_file),
        )
    return ImportReport(
        created=len(plan.of("created")),
        updated=len(plan.of("updated")),
        unchanged=len(plan.of("unchanged")),
        warnings=_warnings(source, parsed_file, draft, plan),
        dry_run=options.dry_run,
        format=parsed_file.format,
        sheet=parsed_file.sheet,
        sheets=parsed_file.sheets,
        columns=parsed_file.columns,
        assistant_created=settings is not None,
        next_steps=list(dict.fromkeys([*next_steps, *matrix_steps])),
        variants=variants,
        cases=_preview(source, plan) if options.dry_run else [],
    )


def _guards(assistant: Assistant | None, draft: Spec | None) -> list[InputGuard]:
    if assistant is None or draft is None:
        return []
    published = versions_of(assistant).filter(number=assistant.published_version or 0)
    specs = [load_spec(assistant.workspace_id, version.hash) for version in published]
    return [guard for spec in (draft, *specs) for guard in spec.guards.input]


def _secrets(actor: Actor) -> list[str]:
    sealed = [*Provider.objects.of(actor.workspace).values_list("sealed_key", flat=True)]
    sealed += Secret.objects.of(actor.workspace).values_list("sealed_value", flat=True)
    opened = []
    for each in filter(None, sealed):
        with suppress(RunError):  # One that cannot be opened stops only the runs that use it.
            opened.append(unseal(each))
    return opened


def _read(source: Source) -> ParsedFile:
    parsed_file = read_cases(source)
    if doubt := source.encoding_warning:
        parsed_file.warn(doubt)
    options = source.options
    is_table = bool(parsed_file.columns or parsed_file.faults or not parsed_file.entries)
    is_table = is_table and parsed_file.format != "promptfoo"
    unused = {
        "map": options.map and not is_table,
        "expected_as": options.expected_as and not is_table and not parsed_file.is_recorded,
        "went_wrong": options.went_wrong and not parsed_file.is_recorded,
        "sheet": options.sheet and not parsed_file.sheets,
    }
    for option in filter(unused.get, unused):
        parsed_file.warn(f"The option {option} does not apply to this kind of file.")
    lacks_assistant = parsed_file.is_recorded and not (source.draft or parsed_file.setup)
    if not (parsed_file.entries or parsed_file.faults or lacks_assistant):
        parsed_file.faults = [
            Diagnostic("The file holds no case that can be imported.", code="empty")
        ]
        parsed_file.faults += parsed_file.warnings
    name_entries(parsed_file)
    return parsed_file


def _plan(
    actor: Actor, assistant: Assistant | None, source: Source, parsed_file: ParsedFile
) -> _Plan:
    rows = list(active_cases(assistant).select_related("snapshot")) if assistant else []
    plan, faults = _Plan(), list(parsed_file.faults)
    matches = match_by_name(rows, [_names(entry.data) for entry in parsed_file.entries])
    for entry, stored in zip(parsed_file.entries, matches, strict=True):
        if len(faults) >= limits.IMPORT_REMARKS:
            break
        data = entry.data
        try:
            if stored and entry.covers:
                data = merged(case_data(stored), data, entry.covers)
            case = Case.parse(data)
        except Invalid as error:
            faults += [entry.diagnostic(p.message, p.field, p.code) for p in error.problems]
        else:
            plan.changes.append(_Change(entry, case, stored, _action(stored, case)))
    try:
        check_cases(actor.workspace.id, [change.case for change in plan.changes])
    except Invalid as error:
        for problem in error.problems:
            place, _, within = problem.field.partition(".")
            entry = plan.changes[int(place)].entry
            faults.append(entry.diagnostic(problem.message, within, problem.code))
    if faults:
        problems = sorted(source.located(faults), key=_line_of)
        if parsed_file.columns:
            raise TableRefused(problems, parsed_file.columns, parsed_file.sheets)
        raise Invalid(problems)
    return plan


def _line_of(problem: Problem) -> int:
    found = _PLACE.match(problem.message)
    return int(found[1]) if found else 0


def _names(data: dict[str, Any]) -> tuple[str, list[str]]:
    """Return the names as a Case will hold them.

    Their faults are reported when the Case is parsed.
    """
    previous = data.get("previous_names")
    given = [data["name"], *(previous if isinstance(previous, list) else [])]
    name, *others = (
        str(each).lower()
        if isinstance(each, bool)
        else getattr(each, "spelling", str(each)).strip()
        for each in given
    )
    return name, others


def _action(stored: TestCase | None, case: Case) -> Action:
    if stored is None:
        return "created"
    before = (stored.hash, stored.name, stored.tags, stored.previous_names)
    is_same = before == (case.hash, case.name, case.tags, case.previous_names)
    return "unchanged" if is_same else "updated"


def _prepare(
    actor: Actor,
    assistant: Assistant | None,
    settings: AssistantSettings | None,
    variants: list[dict[str, Any]],
    source: Source,
    parsed_file: ParsedFile,
) -> Callable[[], _Plan]:
    """Do the slow work without the lock, and return a function that stores every case at once."""
    plan = _plan(actor, assistant, source, parsed_file)
    edits = [(each.stored, each.case) for each in plan.of("updated") if each.stored]
    new = [each.case for each in plan.of("created")]
    assistant_id = assistant.id if assistant else new_id()
    writes = CaseWrites(actor.workspace.id, assistant_id)
    writes.rewrite(actor, assistant.slug if assistant else "", edits)
    writes.create(new)

    def write() -> _Plan:
        if settings:
            create_assistant(actor, settings, assistant_id=assistant_id)
        slug = Assistant.objects.find(actor.workspace, id=assistant_id).slug
        writes.write()
        if variants:
            Assistant.objects.by_id(actor.workspace.id, [assistant_id]).update(variants=variants)
        if new or edits:
            audit.record(actor, "cases.imported", slug, created=len(new), updated=len(edits))
        return plan

    return write


def _warnings(source: Source, parsed_file: ParsedFile, draft: Spec, plan: _Plan) -> list[str]:
    diagnostics = list(parsed_file.warnings)
    # One missing tool may affect every case, so each problem is reported once.
    troubled: dict[str, list[Case]] = {}
    for change in plan.changes:
        for message in {problem.message for problem in case_problems(draft, change.case)}:
            troubled.setdefault(message, []).append(change.case)
        if len(troubled) >= limits.IMPORT_REMARKS:
            break
    for message, cases in sorted(troubled.items()):
        more = f" and {len(cases) - 1:,} more" if len(cases) > 1 else ""
        diagnostics.append(
            Diagnostic(f"{quote(cases[0].name)}{more} cannot run on the draft: {message}")
        )
    warnings = [problem.message for problem in source.located(diagnostics)]
    if len(diagnostics) > len(warnings):
        warnings.append(f"And {len(diagnostics) - len(warnings):,} more warnings.")
    return warnings


def _preview(source: Source, plan: _Plan) -> list[PreviewedCase]:
    changes = plan.changes[:_PREVIEWED]
    places = source.places([each.entry.path for each in changes if not each.entry.place])
    return [
        PreviewedCase(case.name, place, action, data, described_checks(data))
        for entry, case, _, action in changes
        for place, data in [(entry.place or places.get(entry.path, ""), case.dump())]
    ]
