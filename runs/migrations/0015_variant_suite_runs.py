from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0014_stored_runs")]

    operations = [
        migrations.AddField("suiterun", "is_variant", models.BooleanField(default=False)),
    ]
