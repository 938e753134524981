"""Sets the format and the level of the server's log."""

from config.settings.reading import read_choice
from config.settings.server import EMBEDDED

_format = read_choice("GREENROOM_LOG_FORMAT", "plain" if EMBEDDED else "json", "plain", "json")
_level = read_choice("GREENROOM_LOG_LEVEL", "warning" if EMBEDDED else "info", "info", "warning")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"},
        "json": {"()": "config.logs.JsonLines"},
    },
    "filters": {"without_path": {"()": "config.logs.WithoutPath"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": _format,
            "filters": ["without_path"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{name: {"level": _level.upper()} for name in ("config", "operations", "runs", "workers")},
    },
}
