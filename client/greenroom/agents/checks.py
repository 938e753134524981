"""Runs the functions of `python` checks. The server can name only those of the user's module."""

import asyncio
import inspect
from difflib import get_close_matches
from functools import partial
from types import ModuleType
from typing import Any

from greenroom.agents.failures import FailureLog, UserCodeFailed
from greenroom.agents.json_values import to_json
from greenroom.agents.marked_tools import run_tools_for_real
from greenroom.agents.threads import in_thread


def functions_of(module: ModuleType) -> dict[str, Any]:
    """Return the public functions that the module defines, or those that its `__all__` lists.

    A function that it only imports is left out, so that a case cannot call any library's.
    """
    listed = getattr(module, "__all__", None)
    return {
        name: found
        for name, found in vars(module).items()
        if inspect.isfunction(inspect.unwrap(found) if callable(found) else found)
        and not name.startswith("_")
        and (found.__module__ == module.__name__ if listed is None else name in listed)
    }


class Checks:
    def __init__(self, module: ModuleType, failures: FailureLog) -> None:
        self._module, self._functions = module.__name__, functions_of(module)
        self._failures = failures

    async def run(self, function: str, **facts: Any) -> Any:
        """Call a check with the facts that its parameters name, and return its score."""
        if function not in self._functions:
            close = get_close_matches(function, self._functions, n=1)
            hint = f' Did you mean "{close[0]}"?' if close else ""
            raise UserCodeFailed(f"{self._module} defines no function {function}.{hint}")
        signature = inspect.signature(self._functions[function])
        takes_all = any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values())
        given = {
            key: fact for key, fact in facts.items() if takes_all or key in signature.parameters
        }
        try:
            signature.bind(**given)
        except TypeError as error:
            raise UserCodeFailed(
                f"{function}() may take {', '.join(facts)}, by those names: {error}."
            ) from None
        return _as_score(function, await in_thread(partial(self._call, function, given)))

    def _call(self, function: str, given: dict[str, Any]) -> Any:
        run_tools_for_real()
        with self._failures.explained(f"{function}()"):
            result = self._functions[function](**given)
            return to_json(asyncio.run(result) if inspect.iscoroutine(result) else result)


def _as_score(function: str, result: Any) -> Any:
    """Write a verdict as `{score, reason}`. Anything else stays, for the server to refuse."""
    if isinstance(result, int | float):
        return {"score": float(result), "reason": f"{function}() returned {result}."}
    if isinstance(result, dict) and isinstance(result.get("score"), bool):
        return result | {"score": float(result["score"])}
    return result
