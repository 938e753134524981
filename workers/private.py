"""Serves one user for one command, with the web server and the worker in a single process."""

import os
import socket
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from celery.signals import after_task_publish
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from assistants.provider_variables import NotConfigured, provider_from
from assistants.providers import create_provider
from engine.outbound.addresses import origin_of
from workers.loop import WorkerLoop
from workspaces.access.keys import NewKey, create_key
from workspaces.access.members import NewWorkspace, create_workspace
from workspaces.actors import SCOPES, Actor


def serve_privately(models: Mapping[str, str], on_ready: Callable[[dict[str, Any]], None]) -> None:
    """Serve on a free loopback port. `models` maps each provider's name to a model that it runs."""
    _create_tables()
    owner = create_workspace(NewWorkspace(name="Local", owner="owner@greenroom.localhost"))
    actor = Actor.operator(owner.workspace)
    _, key = create_key(actor, NewKey(name="local", scopes=list(SCOPES)))
    urls, missing = {}, {}
    for name, model in models.items():
        try:
            urls[name] = create_provider(actor, provider_from(os.environ, name, model)).base_url
        except NotConfigured as error:
            missing[name] = str(error)
    connection.close()

    # The user chose the providers' addresses, so they are allowed wherever they are.
    hosts = [urlsplit(origin_of(url)).netloc for url in urls.values()]
    settings.ALLOW_OUTBOUND = ",".join(["127.0.0.0/8", "::1", settings.ALLOW_OUTBOUND, *hosts])
    settings.LINKS_TO_PAGES = False
    worker = WorkerLoop()
    # No Celery consumer runs here, so the worker wakes as the message is sent.
    after_task_publish.connect(lambda **_: worker.wake(), weak=False)
    worker.start()

    config = uvicorn.Config(
        "config.asgi:application",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=75,
    )
    config.load()
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    on_ready({"url": url, "api_key": key, "providers": urls, "missing": missing})
    uvicorn.Server(config).run([listener])


def _create_tables() -> None:
    """Create the tables from the models. Migrations are slow, and there are no rows to convert."""
    settings.MIGRATION_MODULES = {app.label: None for app in apps.get_app_configs()}
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
