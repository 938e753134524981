"""Gives plain names in Python. The tables and columns keep theirs, so no SQL runs."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("releases", "0002_evidence")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("trial", "vouched", "trusted"),
                migrations.AlterField(
                    "trial", "trusted", models.BooleanField(db_column="vouched", default=True)
                ),
            ]
        )
    ]
