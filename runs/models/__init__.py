from runs.models.agents import AgentTurn, Attachment
from runs.models.baselines import Baseline
from runs.models.conversations import Conversation, Exchange, StoredRecord
from runs.models.history import HistorySegment
from runs.models.queue import Counter, Lane, Pace, Worker
from runs.models.results import Result, Run, SuiteRun, Transcript

__all__ = [
    "AgentTurn",
    "Attachment",
    "Baseline",
    "Conversation",
    "Counter",
    "Exchange",
    "HistorySegment",
    "Lane",
    "Pace",
    "Result",
    "Run",
    "StoredRecord",
    "SuiteRun",
    "Transcript",
    "Worker",
]
