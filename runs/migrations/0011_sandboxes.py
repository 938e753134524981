import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import workspaces.ids


class Migration(migrations.Migration):
    dependencies = [
        ("assistants", "0004_provider_protocol"),
        ("runs", "0010_regrading"),
        ("workspaces", "0004_keyed_requests"),
    ]

    operations = [
        migrations.CreateModel(
            name="AbandonedSandbox",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=workspaces.ids.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("spec_hash", models.CharField(max_length=64)),
                ("attempt", models.CharField(max_length=65)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField()),
            ],
            managers=[
                ("everywhere", django.db.models.manager.Manager()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="agentturn",
            name="agent_turns_of_worker",
        ),
        migrations.AlterField(
            model_name="agentturn",
            name="switchboard_id",
            field=models.UUIDField(db_column="switchboard_id"),
        ),
        migrations.RenameField(
            model_name="agentturn",
            old_name="switchboard_id",
            new_name="broker_id",
        ),
        migrations.AddField(
            model_name="agentturn",
            name="needs",
            field=models.CharField(default="agent", max_length=20),
        ),
        migrations.AddField(
            model_name="attachment",
            name="parts",
            field=models.CharField(default="agent", max_length=20),
        ),
        migrations.AddIndex(
            model_name="agentturn",
            index=models.Index(fields=["broker_id", "answered"], name="agent_turns_of_worker"),
        ),
        migrations.AddField(
            model_name="abandonedsandbox",
            name="assistant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="assistants.assistant",
            ),
        ),
        migrations.AddField(
            model_name="abandonedsandbox",
            name="workspace",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="workspaces.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="abandonedsandbox",
            index=models.Index(fields=["workspace", "assistant"], name="abandoned_sandboxes"),
        ),
    ]
