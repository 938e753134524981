"""Runs `greenroom-server private`, the server that lasts for one `greenroom test --local`.

It reads one line of JSON, `{"providers": {NAME: MODEL}}`, and answers with one line once it is
ready. It ends and removes its data when its input closes, its parent dies or it gets a signal.
"""

import json
import os
import select
import signal
import sys
import tempfile
import threading
import traceback
from typing import NoReturn

# The user's other settings belong to another server, whose data must not be touched.
_KEPT = ("GREENROOM_ALLOW_OUTBOUND", "GREENROOM_OUTBOUND_PROXY", "GREENROOM_LOG_LEVEL")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> NoReturn:
    parent = os.getppid()
    if not (request := sys.stdin.readline()):
        sys.exit("This server is started by `greenroom test --local`.")
    stopping = threading.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: stopping.set())
    folder = tempfile.mkdtemp(prefix="greenroom-local-")
    try:
        _isolate(folder)
        threading.Thread(target=_serve, args=[request, stopping], daemon=True).start()
        # A process that the user's agent forked may hold the input open, so the parent is watched.
        while not stopping.is_set() and os.getppid() == parent:
            if select.select([0], [], [], 0.1)[0] and not os.read(0, 4096):
                break
    finally:
        _end(folder)


def _isolate(folder: str) -> None:
    for name in list(os.environ):
        if name.startswith(("GREENROOM_", "CELERY_")) and name not in _KEPT:
            del os.environ[name]
    os.environ.update(
        DJANGO_SETTINGS_MODULE="config.settings",
        DATABASE_URL="",
        REDIS_URL="",
        GREENROOM_DATA_DIR=folder,
        GREENROOM_API_REQUESTS_PER_MINUTE="0",
    )


def _serve(request: str, stopping: threading.Event) -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    try:
        django.setup(set_prefix=False)
        from workers.private import serve_privately

        serve_privately(json.loads(request)["providers"], _answer)
    except ImproperlyConfigured as error:
        _answer({"error": str(error)})
    except BrokenPipeError:
        pass  # The command has ended.
    except Exception:
        traceback.print_exc()
    finally:
        stopping.set()


def _answer(fields: object) -> None:
    print(json.dumps(fields), flush=True)


def _end(folder: str) -> NoReturn:
    """Replace the process, which stops every thread at once, so none writes to the folder again."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    removal = "import shutil, sys; shutil.rmtree(sys.argv[1])"
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", removal, folder])
