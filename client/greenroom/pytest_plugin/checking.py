"""The `greenroom` fixture."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from greenroom.api import Api
from greenroom.errors import UsageError
from greenroom.pytest_plugin.playing import (
    attachments,
    begin,
    refusals_as_failures,
    require_pass,
    results,
)
from greenroom.results import Result
from greenroom.suite import FILE_NAME
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import Suite, load_suite
from greenroom.suite.sending import send_creating
from greenroom.text import one_line


class Workspace:
    """Holds the state that the tests of one pytest session share."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self._suites: dict[Path, Suite] = {}

    @cached_property
    def api(self) -> Api:
        return Api()

    def close(self) -> None:
        if "api" in vars(self):
            self.api.close()

    def suite_above(self, test: Path) -> Suite | None:
        """Find the nearest suite file, looking no higher than pytest's root or the working
        directory.
        """
        tops = (self.config.rootpath, self.config.invocation_params.dir)
        for folder in test.parents:
            if any(map(folder.is_relative_to, tops)) and (path := folder / FILE_NAME).is_file():
                if path not in self._suites:
                    self._suites[path] = load_suite(path)
                return self._suites[path]
        return None


class Checker:
    def __init__(self, workspace: Workspace, test: pytest.Item) -> None:
        self._workspace, self._test = workspace, test

    def check(
        self,
        assistant: str | None = None,
        name: str | None = None,
        *,
        spec: dict[str, Any] | None = None,
        version: str | int | None = None,
        **case: Any,
    ) -> Result:
        """Play a case, and fail the test unless it passes. Nothing is stored but the run.

        Without `spec` or `version` it is played on the nearest suite file's Spec, if that file
        is for this assistant, and else on the stored draft.
        """
        __tracebackhide__ = True
        with refusals_as_failures():
            api, suite = self._workspace.api, self._workspace.suite_above(self._test.path)
            slug = assistant or (suite.assistant if suite else "")
            if not slug:
                raise UsageError(f"Give the assistant's slug, or put a {FILE_NAME} above the test.")
            attached = attachments(self._workspace.config, suite)
            given = {"spec": spec, "version": version}
            body: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
            tests = {"tests": [{"name": name or one_line(self._test.name, 200), **case}]}
            if not body and suite and suite.spec and suite.assistant == slug:
                played_on = f"the Spec in {suite.top.file.path}"
                body = {"spec": suite.spec, **tests, **BaselineFile.beside(suite).inline()}
                started = send_creating(
                    api, suite.only([]), lambda: begin(api, slug, body, attached)
                )
            else:
                played_on = "the given Spec" if spec else f"the stored version {version or 'draft'}"
                started = begin(api, slug, body | tests, attached)
            [result] = results(api, self._workspace.config, started)
        require_pass(result, f"Played on {played_on}.")
        return result
