"""Stores whether a suite run left cases out. Earlier ones are judged by today's active cases."""

from bisect import bisect_right

from django.db import migrations, models


def mark_partial(apps, schema_editor):
    database = schema_editor.connection.alias
    suite_runs = apps.get_model("runs", "SuiteRun")._base_manager.using(database)
    cases = apps.get_model("testcases", "TestCase")._base_manager.using(database)
    assistants = suite_runs.order_by().values_list("workspace_id", "assistant_id").distinct()
    for workspace_id, assistant_id in list(assistants):
        own = {"workspace_id": workspace_id, "assistant_id": assistant_id}
        created = sorted(cases.filter(archived=False, **own).values_list("created_at", flat=True))
        rows = suite_runs.filter(**own).values_list("id", "total", "created_at")
        ids = [id for id, total, started in rows if total < bisect_right(created, started)]
        for start in range(0, len(ids), 500):
            suite_runs.filter(id__in=ids[start : start + 500]).update(partial=True)


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_plain_names"), ("testcases", "0001_initial")]

    operations = [
        migrations.AddField("suiterun", "partial", models.BooleanField(default=False)),
        migrations.RunPython(mark_partial, migrations.RunPython.noop),
    ]
