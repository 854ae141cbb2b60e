import capsules.vault.models
import django.db.models.deletion
import faultcap.seam
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('capsules', '0001_initial'),
        ('projects', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='ImportedBase',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('target_name', models.CharField(db_comment='A name from a target file, which only an operator writes.', max_length=100)),
                ('rows', models.PositiveIntegerField()),
                ('content', capsules.vault.models.SealedField(help_text='The sanitized database. The file that was uploaded is never stored.', on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('imported_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('reduced_from', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='investigations.importedbase')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sealed_details', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Investigation',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('admitted_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Search',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('kind', models.CharField(choices=[('minimization', 'Minimization'), ('exploration', 'Exploration')], max_length=12)),
                ('build', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('passes_on', models.TextField(blank=True, db_comment='A name from a target file, which only an operator writes.')),
                ('seed', models.PositiveIntegerField(default=0)),
                ('max_runs', models.PositiveIntegerField()),
                ('max_seconds', models.PositiveIntegerField()),
                ('anomalies', models.JSONField(db_comment='For each failure found, the id of its anomaly.', default=list)),
                ('content', capsules.vault.models.SealedField(help_text='The recipe that it starts from.', on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('headline', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('investigation', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='searches', to='investigations.investigation')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to='capsules.job')),
                ('minimized', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='minimized_by', to='capsules.capsule')),
                ('original', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='minimizations', to='capsules.capsule')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.ForeignKey(help_text='Whose recipe that is.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.run')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sealed_report', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('target', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.registeredtarget')),
            ],
            options={
                'verbose_name_plural': 'searches',
            },
        ),
        migrations.CreateModel(
            name='SearchAttempt',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('number', models.PositiveIntegerField()),
                ('verdict', models.SlugField(db_index=False)),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='search_attempt', to='capsules.run')),
                ('search', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='investigations.search')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='PrivacyRules',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('number', models.PositiveIntegerField()),
                ('changed_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'verbose_name': 'privacy policy',
                'verbose_name_plural': 'privacy policies',
                'constraints': [models.UniqueConstraint(fields=('project', 'number'), name='one_privacy_version')],
            },
        ),
    ]
