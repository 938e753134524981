"""An assistant's baseline file, which lies beside its suite file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, UsageError, listed
from greenroom.suite.files import TextFile, write_together
from greenroom.suite.loading import Suite


class BaselineFile:
    def __init__(self, slug: str, path: Path | None = None, folder: Path = Path()) -> None:
        self.path = path or folder / f"{slug}.baselines.json"
        self.route = f"{assistant_path(slug)}/baselines"

    @classmethod
    def beside(cls, suite: Suite) -> "BaselineFile":
        return cls(suite.assistant, folder=suite.top.file.path.parent)

    def read(self) -> Any:
        try:
            return json.loads(TextFile.read(self.path).text, object_pairs_hook=self._distinct)
        except json.JSONDecodeError as error:
            raise UsageError(f"{self.path}:{error.lineno}: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise self._not_a_baseline_file() from None

    def inline(self) -> dict[str, Any]:
        """Return the request field that makes a suite run check this file instead of the stored
        baselines.
        """
        return {"baselines": self.read()} if self.path.exists() else {}

    def follow_push(self, api: Api, *, force: bool) -> None:
        """Store the baselines after the suite file was pushed.

        Only `force` may drop those that only the server has.
        """
        if force and self.path.exists():
            self.push(api)
        else:
            self.add_missing(api)
            self.warn_if_different(api)

    def pull(self, api: Api) -> Any:
        text = api.send("GET", self.route).text
        file = TextFile.read(self.path) if self.path.exists() else TextFile(self.path)
        if file.text != text:
            write_together([(file, text)])
        return json.loads(text)

    def push(self, api: Api) -> Any:
        """Replace the stored baselines with the file's."""
        with self._named():
            return api.call("PUT", self.route, json=self.read())

    def add_missing(self, api: Api) -> None:
        """Store the cases and accepted variants that only the file has, so that none is lost."""
        if not self.path.exists():
            return
        own, stored = self.read(), api.get(self.route)["cases"]
        with self._shaped():
            merged = _merged(stored, own["cases"])
        if merged != stored:
            with self._named():
                api.call("PUT", self.route, json=own | {"cases": merged})
            api.notify(f"{self.path} had baselines that the server lacked. They are now stored.")

    def warn_if_different(self, api: Api) -> None:
        if not self.path.exists():
            return
        own, stored = self.read(), api.get(self.route)["cases"]
        with self._shaped():
            differs = stored and _paths(own["cases"]) != _paths(stored)
        if differs:
            api.notify(
                f"{self.path} and the server know different paths. Tests from here use the file; "
                "the gate uses the server's. `greenroom baseline pull` or `push` makes them agree."
            )

    def _distinct(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """Refuse a case that appears twice, as it may after a git merge, since the second would
        silently win.
        """
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise UsageError(f'{self.path} has "{key}" twice.')
            found[key] = value
        return found

    @contextmanager
    def _shaped(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError):
            raise self._not_a_baseline_file() from None

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status != 400:
                raise
            raise UsageError(listed([f"{self.path}: {each}" for each in error.problems])) from None

    def _not_a_baseline_file(self) -> UsageError:
        return UsageError(
            f"{self.path} is not a baseline file that can be read here. "
            "`greenroom baseline push` names its faults, and `pull` writes it afresh."
        )


def _merged(stored: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = dict(stored)
    renamed = {_canonical(case) for name, case in stored.items() if name not in own}
    for name, case in own.items():
        if name in stored:
            variants = stored[name]["variants"]
            known = [variant["path"] for variant in variants]
            accepted = [v for v in case["variants"] if v.get("reason") and v["path"] not in known]
            merged[name] = stored[name] | {"variants": variants + accepted}
        elif _canonical(case) not in renamed:
            merged[name] = case
    return merged


def _canonical(case: Any) -> str:
    return json.dumps(case, sort_keys=True)


def _paths(cases: dict[str, Any]) -> dict[str, list[list[str]]]:
    return {name: sorted(v["path"] for v in case["variants"]) for name, case in cases.items()}
