"""Finds the module that MODULE names, and the object that MODULE:OBJECT names."""

import os
import sys
import traceback
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from greenroom.errors import UsageError


def load_object(reference: str) -> Any:
    """Import MODULE, and return its OBJECT."""
    module_name, _, path = reference.rpartition(":")
    if not module_name or not path:
        raise UsageError(f'"{reference}" must be MODULE:OBJECT, such as app:agent.')
    module = load_module(module_name)
    found: Any = module
    for name in path.split("."):
        if not hasattr(found, name):
            close = get_close_matches(name, dir(found), n=1)
            hint = f' Did you mean "{close[0]}"?' if close else ""
            raise UsageError(f'{module.__name__} has no "{path}".{hint}')
        found = getattr(found, name)
    return found


def load_module(name: str) -> ModuleType:
    """Import a module by its file's path, or by its name from the working directory first."""
    sys.path.insert(0, os.getcwd())
    if name.endswith(".py"):
        file = Path(name)
        if not file.is_file():
            raise UsageError(f"There is no file {file}.")
        sys.path.insert(0, str(file.resolve().parent))
        name = file.stem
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
