import capsules.vault.models
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("capsules", "0004_ledger_entry_scope"),
        ("investigations", "0006_sources_and_cuts"),
        ("projects", "0002_public_dsn"),
    ]

    operations = [
        migrations.RenameField(model_name="anomaly", old_name="status_before_dismissal", new_name="status_before"),
        migrations.AddField(
            model_name="anomaly",
            name="merged_into",
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name="merged", to="investigations.anomaly"),
        ),
        migrations.AddField(
            model_name="anomaly",
            name="new_title",
            field=capsules.vault.models.SealedField(help_text="One that somebody typed.", null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="capsules.sealed"),
        ),
        migrations.AddField(
            model_name="anomaly",
            name="source",
            field=capsules.vault.models.DigestField(db_index=True, help_text="Of its heading's source.", max_length=64, null=True),
        ),
        migrations.AlterField(
            model_name="anomaly",
            name="status_before",
            field=models.CharField(choices=[("untriaged", "Untriaged"), ("regressed", "Regressed"), ("investigating", "Investigating"), ("resolved", "Resolved"), ("dismissed", "Dismissed"), ("merged", "Merged")], default="untriaged", max_length=13),
        ),
        migrations.AddField(
            model_name="importedbundle",
            name="digest",
            field=capsules.vault.models.DigestField(db_index=True, help_text="Of the file, so that it counts once.", max_length=64, null=True),
        ),
        migrations.AddField(
            model_name="occurrence",
            name="grouped_as",
            field=models.ForeignKey(db_index=False, help_text="Its own, while that is merged.", null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="investigations.anomaly"),
        ),
        migrations.AddField(
            model_name="occurrence",
            name="release",
            field=capsules.vault.models.DigestField(help_text="Empty if it names none.", max_length=64, null=True),
        ),
        migrations.AlterField(
            model_name="anomaly",
            name="status",
            field=models.CharField(choices=[("untriaged", "Untriaged"), ("regressed", "Regressed"), ("investigating", "Investigating"), ("resolved", "Resolved"), ("dismissed", "Dismissed"), ("merged", "Merged")], default="untriaged", max_length=13),
        ),
        migrations.AddIndex(
            model_name="occurrence",
            index=models.Index(fields=["release", "anomaly"], name="investigati_release_47ea9e_idx"),
        ),
        migrations.AddIndex(
            model_name="occurrence",
            index=models.Index(condition=models.Q(("grouped_as__isnull", False)), fields=["grouped_as", "created_at"], name="merged_away"),
        ),
    ]
