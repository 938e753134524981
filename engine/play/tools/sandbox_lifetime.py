"""Starts a run's sandbox before its first turn, and ends it however the run ends."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from engine.errors import RunError
from engine.logs.run_log import SandboxLog
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.play.tools.sandbox import AttachedSandbox, PastCall, RunSandbox, UrlSandbox
from engine.schema.case import Case
from engine.schema.sandboxes import Sandbox


@asynccontextmanager
async def case_sandbox(context: PlayContext, case: Case, run: str) -> AsyncIterator[None]:
    """Give a case a fresh sandbox. Scripted replies call no tool, so they seldom need one."""
    spec, environment = context.spec, context.calls.environment
    if spec.sandbox is None or (case.replies is not None and "state" not in case.expect):
        yield
        return
    sandbox: RunSandbox
    if spec.sandbox.attached:
        needs, revision = spec.attached_process
        sandbox = AttachedSandbox(environment, needs, revision, run)
        if revision is None:
            context.warn(
                "The Spec has no sandbox.revision, so the gate cannot tell when the code changes."
            )
    else:
        sandbox = UrlSandbox(environment, spec.sandbox, run)
    async with _started(context, spec.sandbox, sandbox, case.setup):
        yield


@asynccontextmanager
async def bench_sandbox(
    context: PlayContext, run: str | None, earlier: Sequence[PastCall]
) -> AsyncIterator[None]:
    """Give a bench turn a fresh sandbox, and make the conversation's earlier calls in it again.

    So no sandbox stays open between turns, and running a turn again winds its state back too.
    Without `run` the turn is a production one, which has no sandbox.
    """
    settings = context.spec.sandbox
    if settings is None or run is None or context.real_tools or context.spec.target.runs_own_tools:
        yield
        return
    if settings.attached:
        context.warn("An attached sandbox serves only tests, so tools get stubs on the bench.")
        yield
        return
    sandbox = UrlSandbox(context.calls.environment, settings, run)
    async with _started(context, settings, sandbox, None):
        for call in earlier:
            await sandbox.call(call.tool, call.arguments)
            if sandbox.calls[-1].answer_hash != call.answer_hash:
                context.warn(
                    f"The sandbox gave another answer when an earlier call to {call.tool} was "
                    "made again, so its state may differ from what the conversation says."
                )
        yield


@asynccontextmanager
async def _started(
    context: PlayContext, settings: Sandbox, sandbox: RunSandbox, setup: Any
) -> AsyncIterator[None]:
    log = context.log.sandbox = SandboxLog(run=sandbox.run, revision=settings.revision)

    async def end() -> None:
        answer = await sandbox.end()
        log.has_state, log.state = "state" in answer, answer.get("state")

    try:
        setup = settings.setup if setup is None else setup
        await sandbox.start({} if setup is None else setup)
        context.sandbox = sandbox
        yield
    except Unfinished:  # The run is still graded, so a failure to end counts.
        await end()
        raise
    except BaseException:
        with suppress(RunError):  # The first error is the one that explains the run.
            await end()
        raise
    await end()
