"""Attaches the code in a copy of a commit, until standard input closes.

The first line of standard output is JSON: null once the code is attached, or else the problem.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from greenroom.api import Api
from greenroom.errors import GreenroomError, UsageError
from greenroom.local_code import LocalCode

_INSTALLED = {"site-packages", "dist-packages"}


def main(job: dict[str, Any]) -> None:
    root, copy = Path(job["root"]), Path(job["copy"])
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the agent prints goes to standard error.
    # PYTHONPATH and editable installs point into the working tree, which is the other side.
    sys.path[:] = [_in_copy(entry, root, copy) for entry in sys.path]
    parts = {
        name: _in_copy(reference, root, copy) if os.path.isabs(reference) else reference
        for name, reference in job["parts"].items()
    }
    os.chdir(copy / job["folder"])
    loaded_before = set(sys.modules)
    try:
        code = LocalCode(
            agent=parts["agent"], sandbox=parts.get("sandbox"), revision=job["revision"]
        )
        _refuse_working_tree(set(sys.modules) - loaded_before, root, copy)
        with code.attached(Api(), job["slug"], job["concurrency"]):
            print("null", file=report, flush=True)
            sys.stdin.read()
    except GreenroomError as error:
        print(json.dumps(str(error)), file=report, flush=True)


def _is_working_tree(path: Path, root: Path, copy: Path) -> bool:
    is_python = any(
        path.is_relative_to(prefix) and not root.is_relative_to(prefix)
        for prefix in (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
    )
    is_library = is_python or not _INSTALLED.isdisjoint(path.parts)
    return path.is_relative_to(root) and not path.is_relative_to(copy) and not is_library


def _in_copy(entry: str, root: Path, copy: Path) -> str:
    path = Path(entry).resolve()
    return str(copy / path.relative_to(root)) if _is_working_tree(path, root, copy) else entry


def _refuse_working_tree(modules: set[str], root: Path, copy: Path) -> None:
    """Refuse code that both sides would share, since that would hide its regressions."""
    for name in sorted(modules):
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        is_client = name.partition(".")[0] == "greenroom"
        if file and not is_client and _is_working_tree(Path(file).resolve(), root, copy):
            raise UsageError(f"It imports {name} from the working tree. Put it on PYTHONPATH.")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
