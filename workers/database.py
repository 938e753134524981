"""Lets a worker survive a database outage, and frees the locks of a worker that freezes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper

logger = logging.getLogger(__name__)

OUTAGE = (OperationalError, InterfaceError, InternalError)


@contextmanager
def logging_errors(on_outage: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Logs any error and drops the connection, so that the next try starts afresh."""
    try:
        yield
    except OUTAGE as error:
        logger.warning("The database is unavailable; trying again shortly. %s", error)
        connection.close()
        on_outage()
    except Exception:
        logger.exception("A worker's step failed; trying again shortly.")
        connection.close()


def release_locks_if_frozen(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Make a worker that hangs in a transaction lose its locks when it would lose its leases."""
    if connection.vendor == "postgresql" and _limit_idling not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _limit_idling)


def _limit_idling(execute: Any, sql: str, params: Any, many: bool, context: Any) -> Any:
    """Sets the limit for each transaction, since a connection pooler keeps no session."""
    database = context["connection"]
    if database.in_atomic_block and database.connection.info.transaction_status.name == "IDLE":
        milliseconds = max(5, settings.LEASE_SECONDS) * 1000
        database.connection.execute(
            f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}"
        )
    return execute(sql, params, many, context)
