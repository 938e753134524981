"""Gives plain names in Python. The tables and columns keep theirs, so no SQL runs."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_case_histories")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("result", "vouched", "trusted"),
                migrations.AlterField(
                    "result", "trusted", models.BooleanField(db_column="vouched", default=True)
                ),
                migrations.RenameField("result", "standing", "sets_last_status"),
                migrations.AlterField(
                    "result",
                    "sets_last_status",
                    models.BooleanField(db_column="standing", default=False),
                ),
                migrations.RenameModel("Pace", "RateLimit"),
                migrations.AlterModelTable("ratelimit", "runs_pace"),
            ]
        )
    ]
