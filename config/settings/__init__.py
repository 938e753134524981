"""Everything an operator can set comes from the environment; see `docs/settings.md`."""

# ruff: noqa: F403
from config.settings.api import *
from config.settings.apps import *
from config.settings.login import *
from config.settings.logs import *
from config.settings.server import *
from config.settings.storage import *
from config.settings.web import *
