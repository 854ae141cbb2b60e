from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('capsules', '0004_ledger_entry_scope'),
        ('investigations', '0008_states_that_agree'),
        ('projects', '0002_public_dsn'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['project', '-last_seen', '-id'], name='investigati_project_250bd9_idx'),
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['project', '-first_seen', '-id'], name='investigati_project_1878f7_idx'),
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['project', '-count', '-id'], name='investigati_project_9d8146_idx'),
        ),
    ]
