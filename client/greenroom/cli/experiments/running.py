"""Starts an experiment, follows it to its end, and prints how it ended."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, NoReturn

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.agent import attached, local_code
from greenroom.cli.common import assistant_slug, chosen_suite, connect
from greenroom.cli.experiments.options import Options
from greenroom.cli.local import private_server, runnable_locally
from greenroom.cli.progress import follow_experiment, stop_on_signals
from greenroom.cli.terminal import note, say, say_json, warn
from greenroom.errors import NO_VERDICT, PASSED
from greenroom.explaining import dollars, spending
from greenroom.results import Experiment, read
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import Suite
from greenroom.suite.sending import contents, send, send_creating
from greenroom.text import count, one_line
from greenroom.waiting import WaitTimer, abandon_experiment, start


class Ended(NamedTuple):
    experiment: Experiment
    api: Api
    suite: Suite | None
    """This is None if the stored draft and cases were played."""


def run_experiment(options: Options, kind: str, fields: Mapping[str, Any]) -> Ended:
    """Run an experiment with its kind's own `fields`. With `--estimate`, print that and exit."""
    suite = chosen_suite(options.file, options.assistant)
    slug = suite.assistant if suite else assistant_slug(options.assistant)
    api = _private_api(options, suite, kind, fields) if options.local else connect()
    code = local_code(options.agent, options.sandbox, options.checks, options.revision, suite)
    given = {
        "kind": kind,
        "tags": options.tag,
        "tool": options.tool,
        "only_failed": options.only_failed,
        "include_stored": options.include_stored,
        "max_runs": options.max_runs,
        **fields,
    }
    body: dict[str, Any] = {name: value for name, value in given.items() if value}
    body |= contents(suite) | BaselineFile.beside(suite).inline() if suite else {}
    if code:
        body["spec"] = code.inline_spec(api, slug, suite)
    path = f"{assistant_path(slug)}/experiments"
    if options.estimate:
        ask = partial(api.post, f"{path}/estimate", body)
        sender = send_creating if options.local else send
        _say_estimate(options, sender(api, suite, ask) if suite else ask())

    timer = WaitTimer(api, options.timeout)
    stop_on_signals()
    if code and options.agent and (against := fields.get("against")):
        from greenroom.published.process import published_code

        options.context.with_resource(
            published_code(api, slug, against, code, options.concurrency, say=note, warn=warn)
        )
    with attached(code, api, slug, options.concurrency):
        begin = partial(start, api, path, body, cancel=abandon_experiment)
        started = read(Experiment, send_creating(api, suite, begin) if suite else begin())
        source = f"from {suite.top.file.path}" if suite else "as stored"
        note(
            f"Running {kind} on {slug} {source}: about {count(started.estimated_runs, 'run')}, "
            f"and at most {started.max_runs:,}.",
            (started.url and f" {started.url}", "dim"),
        )
        return Ended(follow_experiment(api, timer, started.id), api, suite)


def report(
    options: Options, experiment: Experiment, say_result: Callable[[], None], code: int = PASSED
) -> NoReturn:
    """Print the experiment and exit: with `code` if it ran to its end, and otherwise with 3."""
    is_whole = experiment.status == "finished" and not experiment.reason
    if options.as_json:
        say_json(experiment.data)
    else:
        say_result()
        if (error := experiment.result.get("first_error")) and error not in experiment.reason:
            warn(f"Some runs errored. The first: {one_line(error, 300)}")
        say(
            (experiment.status.capitalize(), "bold" if is_whole else "yellow"),
            f" after {count(experiment.runs, 'run')}. {experiment.reason}".rstrip(),
        )
        say(spending(experiment.usage))
        if experiment.url:
            say(experiment.url)
    raise typer.Exit(code if is_whole else NO_VERDICT)


def _private_api(
    options: Options, suite: Suite | None, kind: str, fields: Mapping[str, Any]
) -> Api:
    stored = {
        f"greenroom {kind}": fields.get("against"),
        "--only-failed": options.only_failed,
        "--include-stored": options.include_stored,
    }
    if suite and kind == "suggest":  # A first suite needs no tests to start from.
        suite.tests = suite.tests or []
    server = private_server(
        runnable_locally(suite, stored),
        has_agent=bool(options.agent),
        model=None,
        variants=[variant.get("spec") for variant in fields.get("variants") or ()],
    )
    return options.context.with_resource(server)


def _say_estimate(options: Options, estimate: dict[str, Any]) -> NoReturn:
    if options.as_json:
        say_json(estimate)
    else:
        tokens, cost = estimate["tokens"], estimate["cost"]
        say(f"About {count(estimate['runs'], 'run')} of {count(estimate['cases'], 'case')}.")
        say(
            "Tokens unknown" if tokens is None else f"About {tokens:,} tokens",
            ", cost unknown" if cost is None else f", {dollars(Decimal(cost))}",
            ", going by these cases' last runs.",
        )
    raise typer.Exit(PASSED)
