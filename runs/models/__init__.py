from runs.models.baselines import Baseline
from runs.models.queue import Lane, Pace, Worker
from runs.models.results import Result, Run, SuiteRun, Transcript

__all__ = ["Baseline", "Lane", "Pace", "Result", "Run", "SuiteRun", "Transcript", "Worker"]
