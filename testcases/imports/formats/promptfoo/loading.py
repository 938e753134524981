"""Gathers a config's tests: from its files, under its defaults, and for each scenario."""

from collections.abc import Collection, Set
from dataclasses import dataclass, field, replace
from typing import Any

from engine.errors import Invalid, did_you_mean
from engine.wording import clip
from testcases.imports.formats.parsed_file import Diagnostic, check_count, numbered
from testcases.imports.formats.promptfoo.files import Files, in_file
from testcases.imports.formats.promptfoo.sheets import table_tests
from testcases.imports.formats.promptfoo.templates import ExpansionBudget, Unsupported
from testcases.imports.formats.source import Source, unknown_keys

_OBJECTS = ("vars", "options", "metadata")
_KEYS = {
    *_OBJECTS,
    *("description", "assert", "threshold", "provider", "providers", "prompts"),
    *("providerOutput", "assertScoringFunction"),
}
_ASSERTION_KEYS = {
    *("type", "value", "threshold", "weight", "metric", "provider", "rubricPrompt", "config"),
    *("transform", "contextTransform", "assert", "$ref", "description"),
}


@dataclass
class Test:
    fields: dict[str, Any]
    path: str = ""
    place: str = ""
    distinguishing: list[str] = field(default_factory=list)
    """These variables distinguish the test from others with the same description."""
    own: list[str] = field(default_factory=list)
    """The variables that do not come from the defaults."""

    @property
    def size(self) -> int:
        """Estimate the bytes that this adds to each test that it is merged with."""
        return 100 * sum(len(self.fields.get(key, ())) for key in (*_OBJECTS, "assert"))

    def over(self, base: "Test") -> "Test":
        own, under = self.fields, base.fields
        fields = under | own | {key: under.get(key, {}) | own.get(key, {}) for key in _OBJECTS}
        skips = own.get("options", {}).get("disableDefaultAsserts")
        fields["assert"] = [*([] if skips else under.get("assert", [])), *own.get("assert", [])]
        return Test(fields, self.path, self.place, self.distinguishing, list(own.get("vars", {})))


def check_keys(
    data: dict[str, Any], known: Collection[str], needed: Set[str], under: str = ""
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Return faults for the keys that look like a `needed` one mistyped, and warnings for others.

    promptfoo ignores unknown keys, so people keep YAML anchors and notes under them.
    """
    faults, warnings = [], []
    for diagnostic in unknown_keys(data, known, under):
        if did_you_mean(diagnostic.path.removeprefix(f"{under}."), needed - data.keys()):
            faults.append(diagnostic)
        else:
            warnings.append(
                Diagnostic("Left out, since promptfoo has no such setting.", diagnostic.path)
            )
    return faults, warnings


def expanded_tests(files: Files) -> list[Test]:
    config = files.config
    defaults = _tests(files, config.get("defaultTest"), "defaultTest")
    default = defaults[0] if defaults else Test({})
    default.fields.pop("description", None)
    tests = _tests(files, config.get("tests"), "tests")
    copies = ExpansionBudget()
    for path, scenario in _scenarios(files):
        settings = _tests(files, scenario.get("config"), f"{path}.config") or [Test({})]
        members = _tests(files, scenario.get("tests"), f"{path}.tests") or [Test({}, path)]
        check_count(len(tests) + len(settings) * len(members))
        copies.spend(len(members) * sum(setting.size for setting in settings))
        copies.spend((len(settings) - 1) * sum(member.size for member in members))
        for setting in settings:
            distinguishing = list(setting.fields.get("vars", {}))[:1]
            tests += [
                replace(member.over(setting), distinguishing=distinguishing) for member in members
            ]
    if not config.get("tests") and not config.get("scenarios"):
        tests = [Test({})]  # promptfoo then runs each prompt once.
    copies.spend(len(tests) * default.size)
    return [test.over(default) for test in tests]


def tests_in(files: Files, source: Source) -> list[Test]:
    """Return the tests of a file that holds only tests."""
    if source is files.source:
        if source.document is not None:
            return _tests(files, source.document, "")
        return [Test(test, place=place) for place, test in table_tests(source, files.parsed_file)]
    name = clip(source.filename)
    try:
        if source.document is None:
            return _attached_table(files, source, name)
    except Invalid as error:
        raise in_file(source, error) from None
    items = source.document
    items = items.get("tests", [items]) if isinstance(items, dict) else items
    items = items if isinstance(items, list) else [items]
    check_count(len(items))
    prefix = "tests." if isinstance(source.document, dict) else ""
    places = source.places([f"{prefix}{index}" for index in range(len(items))])
    found = (
        _test(files, item, "", f"{name}, {places[f'{prefix}{index}'].lower()}")
        for index, item in enumerate(items)
    )
    return [test for test in found if test]


def _attached_table(files: Files, source: Source, name: str) -> list[Test]:
    """Read the tests of an attached table.

    Each location in a message begins with the file's name.
    """

    def within(place: str) -> str:
        return f"{name}, {place.lower()}" if place else name

    parsed_file, own = files.parsed_file, replace(files.parsed_file, faults=[], warnings=[])
    rows = table_tests(source, own)
    parsed_file.sheet, parsed_file.sheets = own.sheet, own.sheets
    parsed_file.faults += [each._replace(place=within(each.place)) for each in own.faults]
    parsed_file.warnings += [each._replace(place=within(each.place)) for each in own.warnings]
    return [Test(test, place=within(place)) for place, test in rows]


def _scenarios(files: Files) -> list[tuple[str, dict[str, Any]]]:
    found = []
    for path, item in _listed(files.config.get("scenarios"), "scenarios"):
        try:
            given = files.resolved(item)
        except Unsupported as unsupported:
            files.parsed_file.warn(f"Left out: {unsupported}.", path)
            continue
        for scenario in given if isinstance(given, list) else [given]:
            if isinstance(scenario, dict):
                known = {"description", "config", "tests"}
                faults, extras = check_keys(scenario, known, known, path)
                files.parsed_file.faults += faults
                files.parsed_file.warnings += extras
                found.append((path, scenario))
            else:
                files.parsed_file.faults.append(
                    Diagnostic("Must be an object with named fields.", path)
                )
        check_count(len(found))
    return found


def _listed(given: Any, path: str) -> list[tuple[str, Any]]:
    if isinstance(given, list):
        return numbered(given, path)
    return [] if given is None else [(path, given)]


def _tests(files: Files, given: Any, under: str) -> list[Test]:
    tests: list[Test] = []
    for path, item in _listed(given, under):
        if files.parsed_file.has_too_many_faults:
            break
        try:
            if isinstance(item, dict) and "path" in item:
                raise Unsupported("its tests are made by a script, which never runs")
            if isinstance(item, str):
                for source in files.sources(item):
                    files.budget.spend(len(source.data))
                    tests += tests_in(files, source)
            elif test := _test(files, files.resolved(item), path, ""):
                tests.append(test)
        except Unsupported as unsupported:
            if under == "defaultTest":
                # Every case would silently lose these checks.
                files.parsed_file.faults.append(
                    Diagnostic(f"Cannot be carried over: {unsupported}.", path)
                )
            else:
                files.parsed_file.warn(f"Left out: {unsupported}.", path)
        check_count(len(tests))
    return tests


def _test(files: Files, item: Any, path: str, place: str) -> Test | None:
    """Parse one test. If it has a fault, record the fault and return None."""

    def within(key: str) -> str:
        return f"{path}.{key}" if path else key

    if not isinstance(item, dict):
        files.parsed_file.faults.append(Diagnostic("A test must be an object.", path, place))
        return None
    faults, extras = check_keys(item, _KEYS, _KEYS, path)
    # Checks that stand beside `assert` would be lost, and the case would pass without them.
    for key in sorted(item.keys() & {"type", "value", "expected"}):
        faults.append(Diagnostic("A check belongs in the list under assert.", within(key)))
    fields = {key: value for key, value in item.items() if value is not None}
    try:
        if isinstance(given := fields.get("vars"), str):
            fields["vars"] = files.content(files.sources(given)[0])
        for key in fields.keys() & {*_OBJECTS, "assert"}:
            fields[key] = files.resolved(fields[key])
    except Unsupported as unsupported:
        faults.append(Diagnostic(f"Cannot be carried over: {unsupported}.", path))
    for key in _OBJECTS:
        if not isinstance(fields.get(key, {}), dict):
            faults.append(Diagnostic("Must be an object with named fields.", within(key)))
    if not isinstance(assertions := fields.get("assert", []), list):
        faults.append(Diagnostic("Must be a list of assertions.", within("assert")))
    else:
        for index, assertion in enumerate(assertions):
            if isinstance(assertion, dict):
                under = within(f"assert.{index}")
                slips, others = check_keys(assertion, _ASSERTION_KEYS, _ASSERTION_KEYS, under)
                faults += slips
                extras += others
    files.parsed_file.warnings += [extra._replace(place=place) for extra in extras]
    files.parsed_file.faults += [fault._replace(place=place) for fault in faults]
    return None if faults else Test(fields, path, place)
