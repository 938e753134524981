"""Finds the object that MODULE:OBJECT names."""

import os
import sys
import traceback
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

from greenroom.errors import UsageError


def load_object(reference: str) -> Any:
    """Import MODULE, from the working directory first or by its path, and return OBJECT."""
    module_name, _, path = reference.rpartition(":")
    if not module_name or not path:
        raise UsageError(f'"{reference}" must be MODULE:OBJECT, such as app:agent.')
    sys.path.insert(0, os.getcwd())
    if module_name.endswith(".py"):
        file = Path(module_name)
        if not file.is_file():
            raise UsageError(f"There is no file {file}.")
        sys.path.insert(0, str(file.resolve().parent))
        module_name = file.stem
    found: Any = _imported(module_name)
    for name in path.split("."):
        if not hasattr(found, name):
            close = get_close_matches(name, dir(found), n=1)
            hint = f' Did you mean "{close[0]}"?' if close else ""
            raise UsageError(f'{module_name} has no "{path}".{hint}')
        found = getattr(found, name)
    return found


def _imported(name: str) -> Any:
    if not all(part.replace("-", "_").isidentifier() for part in name.split(".")):
        raise UsageError(f'"{name}" is neither a module\'s name nor a path that ends in .py.')
    try:
        return import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise UsageError(
                f'There is no module "{name}" here, or in the environment of {sys.executable}.'
            ) from None
        raise UsageError(f"Importing {name} failed.\n{short_traceback(error)}") from None


def short_traceback(error: BaseException) -> str:
    """Format an error with its innermost frames, which hold the cause."""
    return "".join(traceback.format_exception(error, limit=-5, chain=False)).rstrip()
