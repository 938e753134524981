"""What programs call besides the REST API: the client's names, and both command lines."""

import dataclasses
import inspect
from importlib import import_module

import typer
from django.core.management import get_commands, load_command_class

import greenroom
from greenroom.cli import COMMANDS
from greenroom.schedules import Schedules
from greenroom.webhooks import Webhooks


def surface():
    """`{name: whether a caller must give it}`. A positional argument's name holds its place."""
    return dict(sorted([*_python(), *_client_commands(), *_server_commands()]))


def surface_breaks(old, new):
    gone = [f"{name} is gone" for name in old.keys() - new.keys()]
    return gone + [
        f"{name} is now required"
        for name, required in new.items()
        if required and not old.get(name) and name.rpartition(" ")[0] in old
    ]


def _python():
    classes = {name: getattr(greenroom, name) for name in greenroom.__all__}
    classes |= {"Client.schedules": Schedules, "Client.webhooks": Webhooks}
    for name, public in classes.items():
        yield name, False
        if dataclasses.is_dataclass(public):
            yield from ((f"{name}.{field.name}", False) for field in dataclasses.fields(public))
        for member, value in vars(public).items():
            if not member.startswith("_") or (member, name) == ("__init__", "Client"):
                yield f"{name}.{member}", False
                if inspect.isfunction(value):
                    yield from _arguments(f"{name}.{member}", value)


def _arguments(owner, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f"{place}:"
        optional = each.default is not each.empty or each.kind.name.startswith("VAR_")
        yield f"{owner} {position}{each.name}", not optional


def _client_commands():
    app = typer.Typer(add_completion=False)
    for name, module in COMMANDS.items():
        command = import_module(f"greenroom.cli.{module}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return _options("greenroom", typer.main.get_command(app))


def _options(name, command):
    yield name, False
    for option in command.params:
        yield from ((f"{name} {flag}", option.required) for flag in option.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _options(f"{name} {word}", inner)


def _server_commands():
    for name, app in get_commands().items():
        if app in ("dashboard", "operations", "workers", "workspaces"):
            yield f"manage.py {name}", False
            for action in load_command_class(app, name).create_parser("", name)._actions:
                for flag in action.option_strings or [action.dest]:
                    yield f"manage.py {name} {flag}", action.required
