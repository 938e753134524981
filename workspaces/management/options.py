"""Refuses an option that is given twice, where the parser would keep the last in silence."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any


class Once(Action):
    """Stores an option's value. Django makes a new parser, and so a new action, for each call."""

    is_given = False

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        if self.is_given:
            raise ArgumentError(self, "was given more than once. Give it once.")
        self.is_given = True
        setattr(namespace, self.dest, values)
