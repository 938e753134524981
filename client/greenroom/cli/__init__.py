"""The `greenroom` command.

A subcommand is a module here with a `command`: a function, or a `typer.Typer` for a group. It
raises a `GreenroomError` to refuse, and `typer.Exit(code)` to give a verdict.
"""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from greenroom.errors import NO_VERDICT, WRONG_USAGE, GreenroomError, NoVerdict

# This maps each subcommand to its module. Only the one that is asked for is imported.
COMMANDS: dict[str, str] = {
    "init": "init",
    "test": "test",
    "provider": "provider",
    "push": "push",
    "pull": "pull",
    "publish": "publish",
    "attach": "attach",
    "runs": "runs",
    "save-test": "save_test",
    "import": "import_file",
    "export": "export",
    "compare": "compare",
    "comment": "comment",
    "baseline": "baseline",
    "coverage": "coverage",
    "judge": "judge",
    "matrix": "experiments.matrix",
    "rules": "experiments.rules",
    "blame": "experiments.blame",
    "suggest": "experiments.suggest",
    "schedule": "schedule",
    "webhook": "webhook",
    "mcp": "mcp",
}


def main() -> None:
    # Imports and a suite file make many objects and little garbage, so collecting is mostly waste.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # This keeps httpx from loading its own command line, which imports rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import typer

    from greenroom.cli.single_options import SingleOptions
    from greenroom.cli.terminal import note

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_greenroom)
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        command = import_module(f"greenroom.cli.{COMMANDS[name]}").command
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.callback = each.callback and _interruptible(each.callback)
                each.cls = SingleOptions
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=SingleOptions)(_interruptible(command))
    try:
        app(prog_name="greenroom")
    except GreenroomError as error:
        note(("Error: ", "red"), str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        note(
            ("Error: ", "red"),
            f"{error.filename}: {error.strerror}." if error.filename else str(error),
        )
        sys.exit(WRONG_USAGE)
    except Exception:
        # Python would exit with 1, which says that a test failed.
        note(traceback.format_exc())
        sys.exit(NO_VERDICT)


def _interruptible(command: Callable[..., Any]) -> Callable[..., Any]:
    """Handle Ctrl-C here, since typer would give it an exit code of its own."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        try:
            return command(**arguments)
        except KeyboardInterrupt:
            raise NoVerdict("Interrupted.") from None

    return run


def _greenroom() -> None:
    """Test an LLM assistant before it is published.

    GREENROOM_URL and GREENROOM_API_KEY say which server and workspace to use.
    """
