"""Gives every writer an equal chance at SQLite's one write lock.

SQLite's own wait looks less and less often, down to ten times a second, so a writer that has
waited longest is the least likely to win. Short waits, repeated here, keep looking often.
"""

import sqlite3
from time import monotonic
from typing import Any

from django.db import OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper

_ONE_WAIT_MILLISECONDS = 10


def wait_in_short_turns(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "sqlite":
        connection.connection.execute(f"PRAGMA busy_timeout = {_ONE_WAIT_MILLISECONDS}")
        if _retry_while_busy not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, _retry_while_busy)


def _retry_while_busy(execute: Any, sql: str, params: Any, many: bool, context: Any) -> Any:
    database = context["connection"]
    give_up_at = monotonic() + database.settings_dict["OPTIONS"]["timeout"]
    while True:
        try:
            return execute(sql, params, many, context)
        except OperationalError as error:
            # The low byte is the primary code. Outside a transaction, nothing was written.
            code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            may_repeat = code == sqlite3.SQLITE_BUSY and not database.connection.in_transaction
            if many or not may_repeat or monotonic() > give_up_at:
                raise
