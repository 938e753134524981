"""Imports YAML with a `checks:` list, whose `kind: test_case` entries have a Case's fields."""

from engine.errors import did_you_mean
from engine.wording import quote
from testcases.imports.formats.parsed_file import Diagnostic, ParsedFile
from testcases.imports.formats.source import Source, unknown_keys
from testcases.imports.formats.suite import add_case, listed

_KEYS = ("checks", "assistant", "version", "name", "description", "$schema")
_KIND = "test_case"


def recognises(source: Source) -> bool:
    document = source.document
    return isinstance(document, dict) and "checks" in document and "content" not in document


def read(source: Source) -> ParsedFile:
    parsed_file = ParsedFile("checks", faults=unknown_keys(source.document, _KEYS))
    for path, item in listed(parsed_file, source.document["checks"], "checks"):
        if parsed_file.has_too_many_faults:
            break
        kind = item.get("kind") if isinstance(item, dict) else None
        if kind == _KIND:
            add_case(parsed_file, {key: item[key] for key in item if key != "kind"}, path)
        elif not isinstance(kind, str):
            parsed_file.faults.append(Diagnostic(f"Give the entry a kind, such as {_KIND}.", path))
        elif hint := did_you_mean(kind, [_KIND]):
            parsed_file.faults.append(
                Diagnostic(f"Unknown kind {quote(kind)}.{hint}", f"{path}.kind")
            )
        else:
            parsed_file.warn(f"Left out, since its kind is {quote(kind)} and not {_KIND}.", path)
    return parsed_file
