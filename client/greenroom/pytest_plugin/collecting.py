"""Collects a suite file: an item for each case, and one suite run for those that are selected."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from greenroom.api import Api
from greenroom.errors import GreenroomError, UsageError
from greenroom.pytest_plugin.playing import attachments, begin, fail, require_pass, results
from greenroom.results import Result
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import Suite, named_suite
from greenroom.suite.sending import contents, send_creating
from greenroom.text import escape_controls

_CHECKS_WITH_MODELS = ("judge", "grounded", "similar")


class SuiteFile(pytest.File):
    suite: Suite

    def collect(self) -> Iterator["CaseItem"]:
        try:
            self.suite = named_suite(self.path)
        except UsageError as error:
            raise self.CollectError(escape_controls(str(error))) from None
        spec = self.suite.spec
        spec_needs_model = not spec or _asks_a_model([spec.get("evaluations"), spec.get("guards")])
        for index, case in enumerate(self.suite.tests or ()):
            item = CaseItem.from_parent(self, name=escape_controls(_name(case)), index=index)
            if isinstance(case.get("tags"), list):
                item.extra_keyword_matches.update(map(str, case["tags"]))
            if spec_needs_model or _needs_model(case):
                item.add_marker("integration")
            yield item

    @cached_property
    def outcome(self) -> dict[int, Result] | str:
        """Return each selected case's result by its position in the file, or the reason why there
        are none.
        """
        items = [item for item in self.session.items if isinstance(item, CaseItem)]
        chosen = sorted({item.index for item in items if item.path == self.path})
        suite = self.suite.only(chosen)
        # Every xdist worker collects all the items, so they share one suite run rather than pay for
        # one each.
        test_run = getattr(self.config, "workerinput", {}).get("testrunuid")
        try:
            with closing(Api()) as api:
                attached = attachments(self.config, self.suite)
                body = contents(suite) | BaselineFile.beside(suite).inline()
                started = send_creating(
                    api,
                    suite,
                    lambda: begin(api, suite.assistant, body, attached, shared_as=test_run),
                )
                named = {result.name: result for result in results(api, self.config, started)}
        except GreenroomError as error:
            return str(error)
        cases = zip(chosen, suite.tests or (), strict=True)
        return {index: named[_name(case)] for index, case in cases if _name(case) in named}


class CaseItem(pytest.Item):
    parent: SuiteFile

    def __init__(self, *, index: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.index = index

    def runtest(self) -> None:
        if isinstance(outcome := self.parent.outcome, str):
            fail(outcome)
        if self.index not in outcome:
            fail("The suite run has no result for this case.")
        self.user_properties.append(("url", outcome[self.index].url))
        require_pass(outcome[self.index])

    def reportinfo(self) -> tuple[Path, int, str]:
        place = self.parent.suite.places[self.index]
        return place.file.path, place.line - 1, self.name


def _name(case: dict[str, Any]) -> str:
    """Return the case's name as the server reads it."""
    name = case.get("name", "(no name)")
    return str(name).lower() if isinstance(name, bool) else str(name).strip()


def _needs_model(case: dict[str, Any]) -> bool:
    is_scripted = case.get("replies") is not None and not case.get("simulated_scenario")
    return not is_scripted or _asks_a_model(case.get("evaluations"))


def _asks_a_model(checks: Any) -> bool:
    if isinstance(checks, dict):
        return checks.get("type") in _CHECKS_WITH_MODELS or _asks_a_model(list(checks.values()))
    return isinstance(checks, list) and any(map(_asks_a_model, checks))
