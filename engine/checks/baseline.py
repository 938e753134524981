"""Fails on a path of tool calls that the case's baseline has not seen."""

from typing import Literal

from engine.checks.base import Check


class Baseline(Check):
    type: Literal["baseline"]
    mode: Literal["exact", "structural"] = "exact"
