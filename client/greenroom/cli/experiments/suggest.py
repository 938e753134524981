"""`greenroom suggest` has a model propose cases for what no test protects."""

from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import Api
from greenroom.cli.common import connect, write_file
from greenroom.cli.differences import id_in
from greenroom.cli.experiments.options import Options, with_options
from greenroom.cli.experiments.running import report, run_experiment
from greenroom.cli.terminal import Style, note, say, warn
from greenroom.errors import NO_VERDICT, PASSED, UsageError
from greenroom.results import Experiment, read
from greenroom.text import count, escape_controls, one_line
from greenroom.yaml_text.writing import dump

_PROOFS: dict[str, Style] = {"proved": "green", "fails_now": "red", "unproved": "yellow"}


@with_options
def command(
    options: Options,
    how_many: Annotated[
        int | None, typer.Option("--count", min=1, metavar="N", help="Ask for this many cases.")
    ] = None,
    rules: Annotated[
        list[str] | None,
        typer.Option("--rule", metavar="TEXT", help="Only for this rule. Repeat it for several."),
    ] = None,
    earlier: Annotated[
        str | None,
        typer.Option("--experiment", metavar="ID", help="Take its proposals, and start nothing."),
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="N|proved", help="Store this proposal. Repeat it for several."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the proposals to a new YAML file.")
    ] = None,
) -> None:
    """Propose cases for unprotected rules and unreached tools, or a first suite, and try them."""
    if any(each != "proved" and not (earlier and each.isdecimal()) for each in accept or ()):
        raise UsageError("--accept takes proved or, with --experiment, a proposal's number.")
    if options.local and (accept or earlier):
        raise UsageError("--local keeps nothing. Use --output FILE to keep the proposals.")
    if output and output.exists():
        raise UsageError(f"{output} exists. Give --output a new file.")
    if earlier:
        api = connect()
        experiment = read(Experiment, api.get(f"experiments/{id_in(earlier)}"))
        if (kind := experiment.data["kind"]) != "suggest":
            raise UsageError(f"That experiment is of the kind {kind}, not suggest.")
    else:
        experiment, api, _ = run_experiment(options, "suggest", {"count": how_many, "rules": rules})
    proposals, refused = experiment.result["proposals"], experiment.result["refused"]
    if output and proposals:
        write_file(output, "\n".join(map(_as_yaml, proposals)).encode())
        note(f"Wrote {output}. Edit it, and name it in your suite file's tests as {{file: PATH}}.")
    if accept and _accept(api, experiment, accept):
        experiment = read(Experiment, api.get(f"experiments/{experiment.id}"))
    code = NO_VERDICT if refused or any(each["errored"] for each in proposals) else PASSED
    report(options, experiment, lambda: _say_proposals(experiment, options), code)


def _accept(api: Api, experiment: Experiment, chosen: list[str]) -> bool:
    proposals = experiment.result["proposals"]
    places = {int(each) - 1 for each in chosen if each != "proved"}
    if not places <= set(range(len(proposals))):
        raise UsageError(f"--accept: the experiment has {count(len(proposals), 'proposal')}.")
    if "proved" in chosen:
        numbered = enumerate(proposals)
        places |= {
            at for at, each in numbered if each["proof"] == "proved" and not each["accepted"]
        }
    if not places:
        warn("No proved proposal is left to accept, so nothing was stored.")
        return False
    body = {"proposals": [{"proposal": place} for place in sorted(places)]}
    api.post(f"experiments/{experiment.id}/accept", body)
    note(f"Stored {count(len(places), 'case')}. Run `greenroom pull` to update a suite file.")
    return True


def _as_yaml(proposal: dict[str, Any]) -> str:
    about = escape_controls(f"{proposal['proof']}, for {_subject(proposal)}")
    return f"# {about}\n{dump([proposal['case']])}\n"


def _subject(proposal: dict[str, Any]) -> str:
    if proposal["rule"]:
        return f'the rule "{one_line(proposal["rule"], 200)}"'
    return f"the tool {one_line(proposal['tool'])}" if proposal["tool"] else "ordinary use"


def _say_proposals(experiment: Experiment, options: Options) -> None:
    proposals, refused = experiment.result["proposals"], experiment.result["refused"]
    for number, each in enumerate(proposals, 1):
        label = (each["proof"].replace("_", " ").upper(), _PROOFS[each["proof"]])
        say(f"{number}. ", label, f" for {_subject(each)}", " (accepted)" * bool(each["accepted"]))
        say((f"   {each['reason']}", "dim"))
        for line in dump(each["case"]).split("\n"):
            say(f"   {line}")
        say()
    for each in refused:
        warn(f"The model wrote no valid case for {_subject(each)}. {one_line(each['reason'], 500)}")
    if not proposals and not refused and experiment.status == "finished" and not experiment.reason:
        say("There is nothing to propose: no rule is unprotected, and no tool is unreached.")
    elif not options.local and not all(each["accepted"] for each in proposals):
        say(f"To store one: greenroom suggest --experiment {experiment.id} --accept N")
