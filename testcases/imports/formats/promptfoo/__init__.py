"""Imports a promptfoo config, or a file of its tests.

Each pair of a prompt and a test becomes a case.
"""

from testcases.imports.formats.parsed_file import ParsedFile
from testcases.imports.formats.promptfoo.cases import CaseBuilder
from testcases.imports.formats.promptfoo.files import Files
from testcases.imports.formats.promptfoo.loading import check_keys, expanded_tests, tests_in
from testcases.imports.formats.promptfoo.prompts import read_prompts
from testcases.imports.formats.promptfoo.providers import read_providers
from testcases.imports.formats.promptfoo.sheets import is_promptfoo_table
from testcases.imports.formats.source import Source

_TELLING = {"prompts", "providers", "targets", "defaultTest", "scenarios"}
_NOT_CARRIED_OVER = {
    "extensions": "hooks are scripts, which never run",
    "nunjucksFilters": "filters are scripts, which never run",
    "derivedMetrics": "formulas are never worked out",
    "redteam": "tests are not generated",
}
_OF_NO_EFFECT = {"description", "env", "outputPath", "sharing", "writeLatestResults", "tracing"}
_KEYS = {
    *_TELLING,
    *_NOT_CARRIED_OVER,
    *_OF_NO_EFFECT,
    *("tests", "tags", "metadata", "evaluateOptions", "commandLineOptions"),
    *("assertionTemplates", "definitions", "$schema", "$defs"),
}


def recognises(source: Source) -> bool:
    if source.syntax in ("table", "xlsx"):
        return source.syntax == "table" and is_promptfoo_table(source)
    tests = source.document
    if isinstance(tests, dict):
        if tests.keys() & _TELLING and not tests.keys() & {"spec", "content", "checks"}:
            return True
        tests = tests.get("tests")
    first = tests[0] if tests and isinstance(tests, list) else None
    return (
        isinstance(first, dict)
        and bool(first.keys() & {"vars", "assert"})
        and not first.keys() & {"name", "content", "transcript", "messages"}
    )


def read(source: Source) -> ParsedFile:
    parsed_file = ParsedFile("promptfoo")
    config = source.document if isinstance(source.document, dict) else {}
    files = Files(source, parsed_file, config)
    _check_keys(parsed_file, config)
    tests = expanded_tests(files) if config else tests_in(files, source)
    prompts = read_prompts(files)
    setup = read_providers(files)
    builder = CaseBuilder(files, prompts)
    builder.add_cases(tests)
    files.check_complete()
    files.warn_of_encodings()
    if config:
        parsed_file.setup = setup
        setup.spec["prompt"] = builder.system_prompt
        if not builder.needs_embeddings:
            del setup.spec["embeddings"]
        elif not setup.spec["embeddings"]:
            setup.next_steps.append("Give the draft an embeddings model for the similar checks.")
    return parsed_file


def _check_keys(parsed_file: ParsedFile, config: dict[str, object]) -> None:
    for key in config.keys() & _NOT_CARRIED_OVER:
        parsed_file.warn(f"Not carried over: {_NOT_CARRIED_OVER[key]}.", key)
    faults, extras = check_keys(config, _KEYS, {*_TELLING, "tests"})
    parsed_file.faults += faults
    parsed_file.warnings += extras
