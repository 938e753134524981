"""Lists the evaluation types. A new one is a file here and a line in `Evaluation`."""

from typing import Annotated

from pydantic import Field

from engine.grading.checks.baseline import Baseline
from engine.grading.checks.grounded import Grounded
from engine.grading.checks.http import Http
from engine.grading.checks.json_reply import IsJson
from engine.grading.checks.judge import Judge
from engine.grading.checks.measures import Cost, FirstToken, Latency, TokenCount
from engine.grading.checks.number import Number
from engine.grading.checks.python import Python
from engine.grading.checks.similar import Similar
from engine.grading.checks.text import (
    Contains,
    ContainsSeveral,
    EndsWith,
    Equals,
    Regex,
    StartsWith,
)
from engine.grading.checks.tool_sequence import ToolSequence
from engine.grading.checks.unsupported import Unsupported
from engine.grading.checks.word_count import WordCount

Evaluation = Annotated[
    Equals
    | Contains
    | ContainsSeveral
    | StartsWith
    | EndsWith
    | Regex
    | Number
    | IsJson
    | WordCount
    | Similar
    | Judge
    | Grounded
    | ToolSequence
    | Http
    | Python
    | Latency
    | FirstToken
    | TokenCount
    | Cost
    | Baseline
    | Unsupported,
    Field(discriminator="type"),
]
