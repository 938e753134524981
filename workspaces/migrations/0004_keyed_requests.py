from django.db import migrations
from django.utils.crypto import salted_hmac

_BATCH = 500


def key_hashes(apps, schema_editor):
    """Keys each stored request's hash with the server's secret, so that a repeat still matches."""
    model = apps.get_model("workspaces", "IdempotencyKey")
    keys = model._base_manager.using(schema_editor.connection.alias).order_by("id")
    batch = list(keys[:_BATCH])
    while batch:
        for key in batch:
            key.request = salted_hmac("idempotency", key.request, algorithm="sha256").hexdigest()
        keys.bulk_update(batch, ["request"])
        batch = list(keys.filter(id__gt=batch[-1].id)[:_BATCH])


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0003_find_makers")]

    operations = [migrations.RunPython(key_hashes, migrations.RunPython.noop)]
