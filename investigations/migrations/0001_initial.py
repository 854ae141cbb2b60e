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
            name='Anomaly',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('lost_heading', models.BooleanField(default=False)),
                ('fingerprint', capsules.vault.models.DigestField(help_text='Empty once no occurrence is left.', max_length=64)),
                ('status', models.CharField(choices=[('untriaged', 'Untriaged'), ('regressed', 'Regressed'), ('investigating', 'Investigating'), ('resolved', 'Resolved'), ('dismissed', 'Dismissed')], default='untriaged', max_length=13)),
                ('rank', models.SmallIntegerField(choices=[(0, 'Waiting'), (1, 'Taken'), (2, 'Closed')], default=0)),
                ('status_changed_at', models.DateTimeField(null=True)),
                ('status_before_dismissal', models.CharField(choices=[('untriaged', 'Untriaged'), ('regressed', 'Regressed'), ('investigating', 'Investigating'), ('resolved', 'Resolved'), ('dismissed', 'Dismissed')], default='untriaged', max_length=13)),
                ('count', models.BigIntegerField()),
                ('first_seen', models.DateTimeField()),
                ('last_seen', models.DateTimeField()),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('reason', capsules.vault.models.SealedField(help_text='Why it was dismissed.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('status_changed_by', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
            ],
            options={
                'verbose_name_plural': 'anomalies',
            },
        ),
        migrations.CreateModel(
            name='ComparatorPolicy',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('version', models.PositiveIntegerField()),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('saved_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
            ],
            options={
                'verbose_name': 'comparator policy',
                'verbose_name_plural': 'comparator policies',
            },
        ),
        migrations.CreateModel(
            name='Comparison',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('baseline', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('candidate', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('verdict', models.CharField(blank=True, choices=[('identical', 'identical'), ('drift', 'drift'), ('indeterminate', 'indeterminate')], max_length=13)),
                ('baseline_run', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.run')),
                ('candidate_run', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.run')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('headline', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to='capsules.job')),
                ('policy', models.ForeignKey(help_text='None for the default, or a one-off.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='investigations.comparatorpolicy')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sealed_result', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('started_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('target', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.registeredtarget')),
            ],
        ),
        migrations.CreateModel(
            name='Import',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('format', models.SlugField(db_index=False)),
                ('anomaly', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='attachments', to='investigations.anomaly')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('raw', capsules.vault.models.SealedField(help_text='The file as it came, for admins only.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('recording', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sender', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
            ],
        ),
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
            name='Occurrence',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('channel', models.CharField(choices=[('api', 'REST API'), ('sentry', 'Sentry SDK'), ('otlp', 'OTLP exporter'), ('upload', 'Upload'), ('faultcap', 'Faultcap')], max_length=8)),
                ('event', capsules.vault.models.DigestField(help_text="Of the sender's own id, so that a retry counts once.", max_length=64, null=True)),
                ('completeness', models.SmallIntegerField(default=0)),
                ('anomaly', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='occurrences', to='investigations.anomaly')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('recording', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sender', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('upload', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='investigations.import')),
            ],
        ),
        migrations.CreateModel(
            name='PolicyProposal',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('accepted_as', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='proposals', to='investigations.comparatorpolicy')),
                ('comparison', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='proposals', to='investigations.comparison')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to='capsules.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sealed_result', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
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
            name='TracePart',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('trace', capsules.vault.models.DigestField(db_index=True, help_text="Of the trace's id.", max_length=64, null=True)),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['fingerprint'], name='investigati_fingerp_b59798_idx'),
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['project', 'rank', '-last_seen', '-id'], name='investigati_project_4d5264_idx'),
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(fields=['project', 'created_at', 'id'], name='investigati_project_dedc67_idx'),
        ),
        migrations.AddIndex(
            model_name='anomaly',
            index=models.Index(condition=models.Q(('lost_heading', True)), fields=['project'], name='anomalies_to_retitle'),
        ),
        migrations.AddConstraint(
            model_name='anomaly',
            constraint=models.UniqueConstraint(condition=models.Q(('fingerprint', ''), _negated=True), fields=('fingerprint',), name='one_anomaly'),
        ),
        migrations.AddConstraint(
            model_name='comparatorpolicy',
            constraint=models.UniqueConstraint(fields=('project', 'version'), name='one_comparator_version'),
        ),
        migrations.AddIndex(
            model_name='comparison',
            index=models.Index(fields=['project', 'created_at', 'id'], name='investigati_project_c3680f_idx'),
        ),
        migrations.AddIndex(
            model_name='import',
            index=models.Index(fields=['project', 'created_at', 'id'], name='investigati_project_bdabfd_idx'),
        ),
        migrations.AddIndex(
            model_name='occurrence',
            index=models.Index(fields=['anomaly', 'created_at', 'id'], name='investigati_anomaly_797fcd_idx'),
        ),
        migrations.AddIndex(
            model_name='occurrence',
            index=models.Index(fields=['anomaly', 'sender'], name='investigati_anomaly_c72103_idx'),
        ),
        migrations.AddIndex(
            model_name='occurrence',
            index=models.Index(condition=models.Q(('completeness__gt', 0)), fields=['anomaly', 'completeness', 'created_at'], name='most_complete'),
        ),
        migrations.AddConstraint(
            model_name='occurrence',
            constraint=models.UniqueConstraint(fields=('event',), name='one_occurrence_an_event'),
        ),
        migrations.AddConstraint(
            model_name='privacyrules',
            constraint=models.UniqueConstraint(fields=('project', 'number'), name='one_privacy_version'),
        ),
    ]
