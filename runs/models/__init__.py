from runs.models.agents import AgentTurn, Attachment
from runs.models.baselines import Baseline
from runs.models.queue import Counter, Lane, Pace, Worker
from runs.models.results import Result, Run, SuiteRun, Transcript

__all__ = [
    "AgentTurn",
    "Attachment",
    "Baseline",
    "Counter",
    "Lane",
    "Pace",
    "Result",
    "Run",
    "SuiteRun",
    "Transcript",
    "Worker",
]
