"""Marks as stale every status that the first rules of grading gave."""

from django.db import migrations


def mark_stale(apps, schema_editor):
    cases = apps.get_model("testcases", "TestCase")._default_manager
    cases.update(last_spec_hash="")
    cases.filter(last_run_status="failed").update(last_failed=True)


class Migration(migrations.Migration):
    dependencies = [("testcases", "0002_evidence")]
    operations = [migrations.RunPython(mark_stale, migrations.RunPython.noop)]
