"""Formats log records without a request's path, and as JSON if asked."""

import logging
from datetime import UTC, datetime

import orjson


class WithoutPath(logging.Filter):
    """Logs a failed request by its route, since its path may hold a reset or invitation token."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == "django.request":
            match = getattr(getattr(record, "request", None), "resolver_match", None)
            route = f"/{match.route}" if match else "an unknown route"
            record.msg, record.args = "A request to %s failed.", (route,)
        return True


class JsonLines(logging.Formatter):
    """Writes a JSON object for each record, with the keys passed as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str).decode()
