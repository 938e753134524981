"""The options of `manage.py` commands."""

import pytest
from django.core.management import CommandError, get_commands, load_command_class


def parse(name, *arguments):
    parser = load_command_class(get_commands()[name], name).create_parser("manage.py", name)
    return vars(parser.parse_args(arguments))


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["serve"], "host"),
        (["serve"], "port"),
        (["create_workspace", "Shop"], "owner"),
        (["delete_workspace", "0" * 32], "confirm"),
    ],
)
def test_an_option_that_is_given_twice_is_refused(command, option):
    assert str(parse(*command, f"--{option}=1")[option]) == "1"
    with pytest.raises(CommandError, match=f"--{option}: was given more than once"):
        parse(*command, f"--{option}=1", f"--{option}=2")
