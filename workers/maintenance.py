"""Defines maintenance as Celery tasks. Every worker runs them on timers, apart from its leases."""

import time
from collections.abc import Callable
from typing import Any

from celery import shared_task
from django.conf import settings
from django.db import connection

from experiments.lifecycle import advance_experiments
from operations import retention
from releases.against.deciding import advance_verdicts
from runs.agents import attachments
from runs.production.pauses import end_expired_pauses
from runs.queue import leases, recovery
from runs.queue.cancelling import finish_cancelling
from runs.sandboxes.cleanup import end_abandoned_sandboxes
from schedules.lifecycle import advance_schedules
from webhooks.expiry import trim_backlogs
from webhooks.sender import Sender
from workers.timers import Job, JobThread
from workers.traces import ASSEMBLY


def apply_retention() -> None:
    """Expire old data, resting after each step for as long as it took, so that others can write."""
    started = time.monotonic()
    for _ in retention.expire():
        time.sleep(min(1, time.monotonic() - started))
        started = time.monotonic()
    connection.close()


def send_webhooks() -> None:
    SENDER.step()


def _task(function: Callable[[], object]) -> Any:
    return shared_task(function, name=f"greenroom.{function.__name__}")


DECIDING = Job(0.5, _task(advance_verdicts))
FREQUENT = JobThread(
    "maintenance",
    DECIDING,
    # Nobody can renew a lease during an outage, so holders get time to do so after one.
    Job(1, _task(recovery.take_back_expired), pause_after_outage=settings.LEASE_SECONDS),
    Job(5, _task(leases.clear_lanes)),
    Job(5, _task(end_expired_pauses)),
    Job(5, _task(attachments.clear_leftovers)),
)
# These may take minutes, which the frequent tasks must not wait for.
SLOW = JobThread(
    "slow maintenance",
    Job(2, _task(end_abandoned_sandboxes)),
    Job(10, _task(finish_cancelling)),
    Job(3600, _task(apply_retention)),
)
_SENDING = Job(0.25, _task(send_webhooks))
WEBHOOKS = JobThread("webhooks", _SENDING, Job(10, _task(trim_backlogs)))
SENDER = Sender(on_outcome=lambda: WEBHOOKS.run_soon(_SENDING))
# Users' suites decide how long these take, so each has a thread to itself.
SCHEDULES = JobThread("schedules", Job(0.5, _task(advance_schedules)))
EXPERIMENTS = JobThread("experiments", Job(0.25, _task(advance_experiments)))
THREADS = (ASSEMBLY, FREQUENT, SLOW, WEBHOOKS, SCHEDULES, EXPERIMENTS)
