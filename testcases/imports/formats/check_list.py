"""Imports YAML with a `checks:` list, whose `kind: test_case` entries have a Case's fields."""

from engine.errors import did_you_mean
from engine.wording import quote
from testcases.imports.formats.reading import Reading, Remark
from testcases.imports.formats.source import Source, unknown_keys
from testcases.imports.formats.suite import add_case, listed

_KEYS = ("checks", "assistant", "version", "name", "description", "$schema")
_KIND = "test_case"


def recognises(source: Source) -> bool:
    document = source.document
    return isinstance(document, dict) and "checks" in document and "content" not in document


def read(source: Source) -> Reading:
    reading = Reading("checks", faults=unknown_keys(source.document, _KEYS))
    for path, item in listed(reading, source.document["checks"], "checks"):
        if reading.has_too_many_faults:
            break
        kind = item.get("kind") if isinstance(item, dict) else None
        if kind == _KIND:
            add_case(reading, {key: item[key] for key in item if key != "kind"}, path)
        elif not isinstance(kind, str):
            reading.faults.append(Remark(f"Give the entry a kind, such as {_KIND}.", path))
        elif hint := did_you_mean(kind, [_KIND]):
            reading.faults.append(Remark(f"Unknown kind {quote(kind)}.{hint}", f"{path}.kind"))
        else:
            reading.warn(f"Left out, since its kind is {quote(kind)} and not {_KIND}.", path)
    return reading
