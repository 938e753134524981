from typing import Any

from django.db import migrations, models


def note_replaced_versions(apps: Any, _: Any) -> None:
    """A version replaced the one before it, unless the audit log shows a restore in between."""
    versions = apps.get_model("assistants", "Version")._base_manager
    versions.filter(number__gt=1).update(replaced=models.F("number") - 1)
    events = apps.get_model("workspaces", "AuditEvent")._base_manager.filter(
        action__in=["version.published", "version.restored"]
    )
    restored = {}
    for event in events.order_by("id").iterator():
        assistant, number = (event.workspace_id, event.subject), event.detail["number"]
        if event.action == "version.restored":
            restored[assistant] = number
        elif (replaced := restored.pop(assistant, number)) < number:
            versions.filter(
                workspace_id=event.workspace_id,
                assistant__slug=event.subject,
                number=number,
                hash=event.detail["hash"],
            ).update(replaced=replaced)


class Migration(migrations.Migration):
    dependencies = [("assistants", "0001_initial"), ("workspaces", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="version",
            name="replaced",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.RunPython(note_replaced_versions, migrations.RunPython.noop),
    ]
