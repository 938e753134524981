"""Exports the tables of runs, the queue, conversations and baselines."""

from runs.models.agents import AbandonedSandbox, AgentTurn, Attachment
from runs.models.baselines import Baseline
from runs.models.case_history import CaseHistory, IdSequence
from runs.models.conversations import Conversation, Exchange, StoredRecord
from runs.models.history import HistorySegment
from runs.models.labels import CheckLabel, JudgeTrial
from runs.models.queue import Counter, Lane, LearnedPace, RateLimit, Worker
from runs.models.results import Result, Run, SuiteRun, Transcript
from runs.models.warnings import ResultWarnings

__all__ = [
    "AbandonedSandbox",
    "AgentTurn",
    "Attachment",
    "Baseline",
    "CaseHistory",
    "CheckLabel",
    "Conversation",
    "Counter",
    "Exchange",
    "HistorySegment",
    "IdSequence",
    "JudgeTrial",
    "Lane",
    "LearnedPace",
    "RateLimit",
    "Result",
    "ResultWarnings",
    "Run",
    "StoredRecord",
    "SuiteRun",
    "Transcript",
    "Worker",
]
