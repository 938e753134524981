"""The evaluation types. A new one is a file in this folder and a line in `Evaluation`."""

from typing import Annotated

from pydantic import Field

from engine.checks.baseline import Baseline
from engine.checks.http import Http
from engine.checks.json_reply import IsJson
from engine.checks.judge import Judge
from engine.checks.measures import Cost, FirstToken, Latency, Tokens
from engine.checks.number import Number
from engine.checks.similar import Similar
from engine.checks.text import Contains, ContainsSeveral, Equals, Regex, StartsWith
from engine.checks.tool_sequence import ToolSequence
from engine.checks.unsupported import Unsupported
from engine.checks.word_count import WordCount

Evaluation = Annotated[
    Equals
    | Contains
    | ContainsSeveral
    | StartsWith
    | Regex
    | Number
    | IsJson
    | WordCount
    | Similar
    | Judge
    | ToolSequence
    | Http
    | Latency
    | FirstToken
    | Tokens
    | Cost
    | Baseline
    | Unsupported,
    Field(discriminator="type"),
]
