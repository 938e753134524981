"""Refuses an option that is given twice, where the parser would keep the last in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand


class SingleOptions(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                ctx.fail(f"Option '{option.opts[0]}' was given {times} times. Give it once.")
        return super().parse_args(ctx, args)
