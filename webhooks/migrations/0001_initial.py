import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import workspaces.fields
import workspaces.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("assistants", "0006_assistant_variants"),
        ("workspaces", "0004_keyed_requests"),
    ]

    operations = [
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=workspaces.ids.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sealed_url", models.TextField()),
                ("url", models.TextField()),
                ("events", workspaces.fields.JsonTextField()),
                ("format", models.CharField(max_length=10)),
                ("enabled", models.BooleanField(default=True)),
                ("disabled_reason", models.TextField(default="")),
                ("sealed_secret", models.TextField()),
                ("sealed_old_secret", models.TextField(default="")),
                ("old_secret_until", models.DateTimeField(null=True)),
                ("paused_until", models.DateTimeField(null=True)),
                ("told_balance", models.BigIntegerField(null=True)),
                ("server_url", models.TextField(default="")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            managers=[
                ("everywhere", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=workspaces.ids.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("type", models.CharField(max_length=50)),
                ("body", workspaces.fields.JsonTextField()),
                ("status", models.CharField(default="pending", max_length=10)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("next_attempt_at", models.DateTimeField(null=True)),
                ("claim_token", models.UUIDField(null=True)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("response_status", models.PositiveIntegerField(null=True)),
                ("error", workspaces.fields.CleanTextField(default="")),
                (
                    "assistant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="assistants.assistant",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="webhooks.webhook",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
            managers=[
                ("everywhere", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(fields=["workspace", "id"], name="webhooks"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["workspace", "webhook", "id"], name="deliveries"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("next_attempt_at__isnull", False)),
                fields=["workspace", "webhook", "tries", "id"],
                name="deliveries_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("next_attempt_at__isnull", False)),
                fields=["next_attempt_at", "workspace", "webhook"],
                name="deliveries_due",
            ),
        ),
    ]
