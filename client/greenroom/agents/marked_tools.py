"""Lets a plain function's tools take stubs and the sandbox, with the decorator `tool`.

Outside a test turn a marked function simply runs, so the same code serves production.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast, overload

from greenroom.agents.json_values import to_json
from greenroom.agents.tools import Call, Tools

F = TypeVar("F", bound=Callable[..., Any])

MARKED_NAMES: set[str] = set()
# None means that tools run for real. A thread that has no value cannot know whose call it makes.
_tools: ContextVar[Tools | None] = ContextVar("tools")
_turns_under_way: set[Tools] = set()


@overload
def tool(function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool(*, name: str) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Mark a function as a tool. In a test its calls are reported, and a stub or the sandbox
    answers in its place, unless the Spec gives it `case_runs: live`.
    """
    if function is None:
        return functools.partial(tool, name=name)
    tool_name, signature = name or function.__name__, inspect.signature(function)
    MARKED_NAMES.add(tool_name)

    @functools.wraps(function)
    def marked(*args: Any, **kwargs: Any) -> Any:
        if (tools := _current_tools(tool_name)) is None:
            return function(*args, **kwargs)
        arguments = _arguments(signature, args, kwargs)
        if answered := tools.answer(tool_name, arguments):
            return answered.answer
        with _reported(tools.real(tool_name, arguments)) as call:
            result = function(*args, **kwargs)
            call.result = to_json(result)
        return result

    @functools.wraps(function)
    async def marked_async(*args: Any, **kwargs: Any) -> Any:
        if (tools := _current_tools(tool_name)) is None:
            return await function(*args, **kwargs)
        arguments = _arguments(signature, args, kwargs)
        if answered := await tools.answer_async(tool_name, arguments):
            return answered.answer
        with _reported(tools.real(tool_name, arguments)) as call:
            result = await function(*args, **kwargs)
            call.result = to_json(result)
        return result

    return cast(Any, marked_async if inspect.iscoroutinefunction(function) else marked)


@contextmanager
def marked_tools_go_to(tools: Tools) -> Iterator[None]:
    """Send the calls of marked functions to a turn's tools, in this context and its copies."""
    token = _tools.set(tools)
    _turns_under_way.add(tools)
    try:
        yield
    finally:
        _turns_under_way.discard(tools)
        _tools.reset(token)


def run_tools_for_real() -> None:
    """Let marked functions run in this context, which belongs to a sandbox or a check."""
    _tools.set(None)


def _current_tools(name: str) -> Tools | None:
    try:
        return _tools.get()
    except LookupError:
        turns = _turns_under_way.copy()
    if not turns or threading.current_thread() is threading.main_thread():
        return None
    reason = (
        f"{name} was called on a thread that does not carry its turn's context, so it was not "
        "run. Use asyncio.to_thread, or submit contextvars.copy_context().run to the pool."
    )
    for tools in turns:  # The call may belong to any of them.
        tools.refusal = reason
    raise RuntimeError(reason)


def _arguments(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    """Name the arguments of a call, leaving out a method's own object."""
    arguments: dict[str, Any] = {}
    for place, (key, value) in enumerate(signature.bind(*args, **kwargs).arguments.items()):
        if signature.parameters[key].kind == inspect.Parameter.VAR_KEYWORD:
            arguments |= value
        elif place or key not in ("self", "cls"):
            arguments[key] = value
    return arguments


@contextmanager
def _reported(call: Call) -> Iterator[Call]:
    try:
        yield call
    except Exception as error:
        call.error = str(error) or type(error).__name__
        raise
