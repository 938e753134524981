"""A backup is one zip file, and is the same for SQLite and PostgreSQL, so it also moves data.

It holds `manifest.json`, a JSON line for each row under `tables/`, and `uploads/`. The manifest
names the migrations that the rows were written under. A restore loads them under exactly those,
and then migrates, so any later release can read it. Keys and secrets stay encrypted.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import orjson
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from assistants.models import Upload
from webhooks.expiry import hold_restored_deliveries
from workspaces.db.locks import owned_models
from workspaces.models import User, Workspace

FORMAT = 1
_ROWS_AT_ONCE = 500
_LOGINS = [Authenticator, SocialAccount]


class BackupError(Exception):
    pass


def write_backup(file: IO[bytes]) -> int:
    """Write a consistent snapshot without blocking a running server, and return its row count."""
    executor = MigrationExecutor(connection)
    tables: list[type[models.Model]] = [Workspace, User, *_LOGINS, *owned_models()]
    apps = {table._meta.app_label for table in tables}
    migrations = [node for node in executor.loader.graph.leaf_nodes() if node[0] in apps]
    if executor.migration_plan(migrations):
        raise BackupError("The database is not at this release's migrations. Run migrate first.")
    counts = {}
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive, _snapshot():
        for table in tables:
            label = table._meta.label_lower
            counts[label] = 0
            with archive.open(f"tables/{label}.jsonl", "w", force_zip64=True) as lines:
                for row in _rows_of(table):
                    lines.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
                    counts[label] += 1
        for upload in Upload.everywhere.iterator():
            name = f"uploads/{upload.path}"
            with default_storage.open(upload.path) as source, archive.open(name, "w") as copy:
                shutil.copyfileobj(source, copy)
        manifest = {"format": FORMAT, "migrations": migrations, "tables": counts}
        archive.writestr("manifest.json", orjson.dumps(manifest))
    return sum(counts.values())


def _rows_of(table: type[models.Model]) -> Iterator[Mapping[str, Any]]:
    """Read a table in pages, since no cursor is kept on the database's side."""
    rows = table._default_manager.order_by("pk").values()
    page = list(rows[:_ROWS_AT_ONCE])
    while page:
        yield from page
        page = list(rows.filter(pk__gt=page[-1]["id"])[:_ROWS_AT_ONCE])


def restore_backup(file: IO[bytes]) -> int:
    """Load all the rows, or none, into an installation with no workspace, and return how many."""
    try:
        with ZipFile(file) as archive:
            manifest = orjson.loads(archive.read("manifest.json"))
            apps = _migrate_to(manifest)
            with transaction.atomic():
                for label in manifest["tables"]:
                    with archive.open(f"tables/{label}.jsonl") as lines:
                        _load(apps.get_model(label), lines)
                if "webhooks.delivery" in manifest["tables"]:
                    hold_restored_deliveries(apps.get_model("webhooks.delivery")._default_manager)
                uploads = apps.get_model("assistants.upload")._default_manager
                for workspace_id, digest in uploads.values_list("workspace_id", "digest"):
                    path = f"{workspace_id}/{digest}"
                    default_storage.save(path, ContentFile(archive.read(f"uploads/{path}")))
    except (BadZipFile, KeyError) as error:
        raise BackupError(f"This is not a whole Greenroom backup: {error}") from None
    call_command("migrate", verbosity=0, skip_checks=True)
    return int(sum(manifest["tables"].values()))


def _migrate_to(manifest: dict[str, Any]) -> Any:
    """Bring the empty database to the backup's migrations, and return the models as they were."""
    executor = MigrationExecutor(connection)
    targets = [(app, name) for app, name in manifest["migrations"]]
    if manifest["format"] > FORMAT or not set(targets) <= executor.loader.graph.nodes.keys():
        raise BackupError("This backup was made by a newer release. Upgrade first.")
    if Workspace._meta.db_table in connection.introspection.table_names() and (
        Workspace.objects.exists() or User.objects.exists()
    ):
        raise BackupError("This installation already holds data. Restore into an empty one.")
    executor.migrate(targets)
    return executor.loader.project_state(targets).apps


def _load(table: Any, lines: IO[bytes]) -> None:
    read = {field.attname: field.to_python for field in table._meta.fields}
    rows = (table(**{k: read[k](v) for k, v in orjson.loads(line).items()}) for line in lines)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        table._default_manager.bulk_create(some)
    with connection.cursor() as cursor:  # allauth's tables count their ids.
        for statement in connection.ops.sequence_reset_sql(no_style(), [table]):
            cursor.execute(statement)


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # Our `atomic` would take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
