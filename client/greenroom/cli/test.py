"""`greenroom test` runs a suite and reports its verdict."""

from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.agent import (
    CONCURRENCY,
    AgentOption,
    ChecksOption,
    ConcurrencyOption,
    RevisionOption,
    SandboxOption,
    attached,
    local_code,
)
from greenroom.cli.common import (
    AssistantOption,
    FileArgument,
    IncludeStoredOption,
    JsonOption,
    LocalOption,
    OnlyFailedOption,
    RegradeOption,
    TagOption,
    TimeoutOption,
    ToolOption,
    assistant_slug,
    chosen_suite,
    connect,
    write_file,
)
from greenroom.cli.local import private_server, runnable_locally
from greenroom.cli.progress import follow, stop_on_signals
from greenroom.cli.report import exit_code, say_report
from greenroom.cli.terminal import note, say_json, warn
from greenroom.errors import UsageError
from greenroom.results import SuiteRun, read
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import Suite
from greenroom.suite.sending import contents, send, send_creating
from greenroom.text import count
from greenroom.waiting import WaitTimer, start


def command(
    context: typer.Context,
    file: FileArgument = None,
    assistant: AssistantOption = None,
    tag: TagOption = None,
    tool: ToolOption = None,
    local: LocalOption = False,
    only_failed: OnlyFailedOption = False,
    include_stored: IncludeStoredOption = False,
    repeats: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run each case this many times.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="published", help="Fail only on what is worse than in that version."),
    ] = None,
    version: Annotated[
        str | None,
        typer.Option(metavar="published", help="Play that stored version in place of the Spec."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Try this model, under the same judge and simulator."),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Write a JUnit XML report.")
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Write a Markdown summary.")
    ] = None,
    reference: AgentOption = None,
    sandbox: SandboxOption = None,
    checks: ChecksOption = None,
    revision: RevisionOption = None,
    concurrency: ConcurrencyOption = CONCURRENCY,
    timeout: TimeoutOption = None,
    regrade: RegradeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a suite file, or the stored cases, and give the verdict.

    The stored draft and cases are left as they are.
    """
    reports = {kind: path for kind, path in (("junit", junit), ("markdown", markdown)) if path}
    suite = chosen_suite(file, assistant)
    for path in reports.values():
        _clear(path, suite)
    if version and (local or model or reference or sandbox or checks):
        raise UsageError(
            "--version plays a version as it is stored, so it takes no --local, --model, --agent, "
            "--sandbox or --checks."
        )
    if local:
        stored = {
            "--against": against,
            "--only-failed": only_failed,
            "--include-stored": include_stored,
            "--regrade": regrade,
        }
        suite = runnable_locally(suite, stored)
        server = private_server(suite, has_agent=bool(reference), model=model)
        slug, api = suite.assistant, context.with_resource(server)
    else:
        slug, api = suite.assistant if suite else assistant_slug(assistant), connect()
    code = local_code(reference, sandbox, checks, revision, suite, reports.values())
    timer = WaitTimer(api, timeout)
    options = {
        "tags": tag,
        "tool": tool,
        "only_failed": only_failed,
        "regrade": regrade,
        "include_stored": include_stored,
        "repeats": repeats,
        "against": against,
        "version": version,
    }
    body: dict[str, Any] = {name: value for name, value in options.items() if value}
    body |= contents(suite) | BaselineFile.beside(suite).inline() if suite else {}
    if version:
        body.pop("spec", None)
    if code:
        body["spec"] = code.inline_spec(api, slug, suite)
    if model:
        spec = body.get("spec") or api.get(f"{assistant_path(slug)}/draft")
        body["spec"] = _with_model(spec, model)

    stop_on_signals()
    if code and reference and against:
        from greenroom.published.process import published_code

        context.with_resource(
            published_code(api, slug, against, code, concurrency, say=note, warn=warn)
        )
    with attached(code, api, slug, concurrency):
        started = _start(api, slug, suite, body)
        source = f"from {suite.top.file.path}" if suite else "as stored"
        note(
            f"Testing {slug} {source}: {count(started.counts.total, 'case')}.",
            (started.url and f" {started.url}", "dim"),
        )
        ended = follow(api, timer, started.id)

    if suite and ended.counts.failed and not local:
        BaselineFile.beside(suite).warn_if_different(api)
    if as_json:
        say_json(ended.data | {"results": list(api.each(f"suite-runs/{ended.id}/results"))})
    else:
        say_report(api, ended)
    for kind, path in reports.items():
        write_file(path, api.send("GET", f"suite-runs/{ended.id}/{kind}").content)
    raise typer.Exit(exit_code(ended))


def _clear(report: Path, suite: Suite | None) -> None:
    """Remove an earlier report, so that it is not mistaken for this run's if this run
    writes none.
    """
    if suite and report.resolve() in [file.path.resolve() for file in suite.files]:
        raise UsageError(f"{report} is part of the suite. Give the report another name.")
    if report.is_file() and not report.is_symlink():
        report.unlink()


def _start(api: Api, slug: str, suite: Suite | None, body: dict[str, Any]) -> SuiteRun:
    def request() -> SuiteRun:
        return read(SuiteRun, start(api, f"{assistant_path(slug)}/suite-runs", body))

    if not suite:
        return request()
    return (send if "version" in body else send_creating)(api, suite, request)


def _with_model(spec: dict[str, Any], model: str) -> dict[str, Any]:
    """Change the assistant's model.

    The other roles default to that model, so they are pinned to the old one.
    """
    if spec.get("agent"):
        raise UsageError("--model cannot change an agent, which chooses its own model.")
    changed = spec | {"model": model}
    for role in ("judge", "simulator", "embeddings"):
        choice = spec.get(role, {})
        if model != spec.get("model") and isinstance(choice, dict) and not choice.get("model"):
            changed[role] = choice | {"model": spec.get("model")}
    return changed
