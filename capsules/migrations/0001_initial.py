import capsules.vault.models
import django.db.models.deletion
import faultcap.seam
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('projects', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Checkpoint',
            fields=[
                ('project_id', models.UUIDField(primary_key=True, serialize=False)),
                ('seq', models.BigIntegerField()),
                ('epoch', models.PositiveIntegerField()),
                ('hash', models.CharField(db_comment='A hash.', max_length=64)),
                ('signature', models.BinaryField(db_comment='Of the other fields.')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='KeyBackup',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('taken_at', models.DateTimeField()),
                ('location', models.TextField(db_comment='A path chosen by the operator.')),
                ('root_key_id', models.SlugField(db_index=False)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='KeyStoreHead',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('secret', models.BinaryField(db_comment='Wrapped. The signing and digest keys derive from it.')),
                ('applied', models.BigIntegerField(default=0)),
                ('applied_hash', models.CharField(db_comment='Of the last erasure log entry applied.', default='', max_length=64)),
                ('scrubbed', models.BigIntegerField(default=0)),
                ('settled_serial', models.BigIntegerField(default=0)),
                ('sweep_serial', models.BigIntegerField(default=0)),
                ('swept_at', models.DateTimeField(null=True)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='LogPosition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('applied', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='ProjectMark',
            fields=[
                ('project_id', models.UUIDField(primary_key=True, serialize=False)),
                ('erasure_counter', models.BigIntegerField()),
                ('erased_at', models.DateTimeField(null=True)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('name', models.TextField(db_comment='The name of a function of ours.', primary_key=True, serialize=False)),
                ('began_at', models.DateTimeField()),
                ('succeeded_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('taken_at', models.DateTimeField(db_index=True)),
                ('location', models.TextField(db_comment='A path chosen by the operator, or a name in blob storage.')),
                ('in_blob_storage', models.BooleanField()),
                ('size', models.BigIntegerField()),
                ('sha256', models.CharField(db_comment='Of the file.', max_length=64)),
                ('log_position', models.BigIntegerField()),
                ('removed_at', models.DateTimeField(null=True)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Suppression',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('project_id', models.UUIDField(db_index=True)),
                ('erasure_id', models.UUIDField()),
                ('shape', models.TextField(db_comment="The lengths of the identifier's parts.")),
                ('digest', capsules.vault.models.DigestField(max_length=64)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Term',
            fields=[
                ('pk', models.CompositePrimaryKey('digest', 'serial', blank=True, editable=False, primary_key=True, serialize=False)),
                ('digest', models.BigIntegerField()),
                ('serial', models.BigIntegerField(db_index=True)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='DataKey',
            fields=[
                ('serial', models.BigAutoField(primary_key=True, serialize=False)),
                ('id', models.UUIDField(unique=True)),
                ('project_id', models.UUIDField()),
                ('wrapped', models.BinaryField(db_comment='Wrapped by the root key.')),
                ('makes_pseudonyms', models.BooleanField(db_default=False)),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('makes_pseudonyms', True)), fields=['project_id'], name='pseudonym_keys')],
            },
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('kind', models.SlugField(db_index=False)),
                ('queue', models.CharField(choices=[('runs', 'Runs'), ('upkeep', 'Upkeep')], max_length=6)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('paused', 'Paused'), ('finished', 'Finished'), ('cancelled', 'Cancelled'), ('failed', 'Failed')], default='queued', max_length=9)),
                ('attempts', models.PositiveIntegerField(default=0)),
                ('lease', models.UUIDField(help_text='Names the one attempt that may commit.', null=True)),
                ('due_at', models.DateTimeField(default=faultcap.seam.now, help_text="When a queued job may start, or a running one's lease runs out.")),
                ('cancel_requested', models.BooleanField(default=False)),
                ('progress', models.JSONField(db_comment='Counts, and the names of stages.', default=dict)),
                ('error', models.SlugField(blank=True, db_index=False)),
                ('ended_at', models.DateTimeField(db_index=True, null=True)),
                ('actor', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
            ],
        ),
        migrations.CreateModel(
            name='RegisteredTarget',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('name', models.CharField(db_comment='A name from a target file, which only an operator writes.', max_length=100)),
                ('version', models.PositiveIntegerField()),
                ('builds', models.JSONField(db_comment='Names from a target file, which only an operator writes.')),
                ('fingerprint', capsules.vault.models.DigestField(max_length=64, null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('registered_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
            ],
            options={
                'verbose_name': 'target',
            },
        ),
        migrations.CreateModel(
            name='RetentionRun',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('policy_version', models.PositiveIntegerField(null=True)),
                ('expired', models.JSONField(db_comment='Counts by kind.', null=True)),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('build', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('repeat', models.PositiveIntegerField(default=1)),
                ('seals_capsule', models.BooleanField(default=False)),
                ('paused_requirement', models.UUIDField(null=True)),
                ('outcome', models.CharField(blank=True, choices=[('provisioning_failed', 'provisioning failed'), ('policy_blocked', 'policy blocked'), ('capture_incomplete', 'capture incomplete'), ('assertion_failed', 'assertion failed'), ('measurement_failed', 'measurement failed'), ('passed', 'passed')], max_length=20)),
                ('deciding', models.PositiveIntegerField(default=0, help_text='The index of the journal that the result shows.')),
                ('finished_at', models.DateTimeField(null=True)),
                ('job', models.OneToOneField(help_text='None if it ran within other work.', null=True, on_delete=django.db.models.deletion.PROTECT, to='capsules.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('started_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('target', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='capsules.registeredtarget')),
            ],
        ),
        migrations.CreateModel(
            name='Sealed',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('kind', models.SlugField(db_index=False)),
                ('state', models.CharField(choices=[('live', 'Live'), ('suppressed', 'Suppressed'), ('revoked', 'Revoked'), ('expired', 'Expired'), ('deleted', 'Deleted'), ('erased', 'Erased')], default='live', max_length=10)),
                ('is_part', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField()),
                ('changed_at', models.DateTimeField(null=True)),
                ('size', models.BigIntegerField()),
                ('digest', models.CharField(db_comment='SHA-256 of the ciphertext.', max_length=64)),
                ('inline', models.BinaryField(db_comment='Ciphertext. Null when it is in a blob or destroyed.', null=True)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='RunJournal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('index', models.PositiveIntegerField()),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='journal_rows', to='capsules.run')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='content',
            field=capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed'),
        ),
        migrations.AddField(
            model_name='run',
            name='headline',
            field=capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed'),
        ),
        migrations.AddField(
            model_name='run',
            name='sealed_result',
            field=capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed'),
        ),
        migrations.AddField(
            model_name='registeredtarget',
            name='content',
            field=capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed'),
        ),
        migrations.AddField(
            model_name='registeredtarget',
            name='files',
            field=capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed'),
        ),
        migrations.CreateModel(
            name='Pin',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('until', models.DateTimeField()),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('reason', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='job',
            name='explanation',
            field=capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='capsules.sealed'),
        ),
        migrations.CreateModel(
            name='Erasure',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('of', models.CharField(choices=[('subject', 'Subject'), ('capsule', 'Capsule'), ('project', 'Project')], max_length=7)),
                ('dry_run', models.BooleanField(default=False)),
                ('sought', models.JSONField(db_comment='For each identifier, its type and its keyed hashes.', default=list)),
                ('capsule_id', models.UUIDField(null=True)),
                ('sealed_id', models.UUIDField(help_text="The capsule's content.", null=True)),
                ('preview', models.JSONField(db_comment='Counts and ids.', null=True)),
                ('tally', models.JSONField(db_comment='Counts of what has been destroyed so far.', default=dict)),
                ('receipt', models.JSONField(db_comment='Counts, ids and our own sentences.', null=True)),
                ('repeat_due', models.BooleanField(default=False, help_text='It finished on other data than was since restored.')),
                ('lifted_at', models.DateTimeField(null=True)),
                ('actor', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor', verbose_name='asked for by')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.job')),
                ('alongside', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='capsules.sealed')),
            ],
        ),
        migrations.CreateModel(
            name='Edge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('parent_kind', models.SlugField(db_index=False)),
                ('relation', models.CharField(choices=[('part_of', 'Part Of'), ('derived_from', 'Derived From'), ('extracted_from', 'Extracted From'), ('needs', 'Needs'), ('refers_to', 'Refers To')], max_length=14)),
                ('revoked_at', models.DateTimeField(null=True)),
                ('child', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='edges', to='capsules.sealed')),
                ('parent', models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='child_edges', to='capsules.sealed')),
            ],
        ),
        migrations.CreateModel(
            name='Capsule',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('target_name', models.CharField(blank=True, db_comment='A name from a target file, which only an operator writes. Empty if imported.', max_length=100)),
                ('build', models.TextField(blank=True, db_comment='A name from a target file, which only an operator writes. Empty if imported.')),
                ('version', models.PositiveIntegerField(default=1)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('sealed_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('supersedes', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='successors', to='capsules.capsule')),
                ('run', models.ForeignKey(help_text='None if imported.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='capsules', to='capsules.run')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('headline', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('sealed_journal', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
            ],
        ),
        migrations.CreateModel(
            name='StoredBase',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('key', capsules.vault.models.DigestField(db_index=True, max_length=64, null=True)),
                ('version', capsules.vault.models.DigestField(db_index=True, max_length=64, null=True)),
                ('reusable_until', models.DateTimeField(null=True)),
                ('content', capsules.vault.models.SealedField(help_text='Its files, as a tar archive.', on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('details', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'verbose_name': 'base',
            },
        ),
        migrations.AddField(
            model_name='run',
            name='base',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='runs', to='capsules.storedbase'),
        ),
        migrations.CreateModel(
            name='Verification',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('deep', models.BooleanField(default=False)),
                ('report', models.JSONField(db_comment='Counts, ids and our own sentences.', null=True)),
                ('job', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='capsules.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('host', models.TextField(db_comment='Registered by an operator. The rest of the URL may be a secret, and is sealed.')),
                ('events', models.JSONField(db_comment='Names of events.')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('event', models.CharField(choices=[('anomaly.created', 'Anomaly Created'), ('anomaly.regressed', 'Anomaly Regressed'), ('run.paused', 'Run Paused'), ('regression.failed', 'Regression Failed')], max_length=20)),
                ('subject_id', models.UUIDField()),
                ('path', models.TextField(db_comment='A page of ours, with ids only.')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to='capsules.job')),
                ('webhook', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='deliveries', to='capsules.webhook')),
            ],
            options={
                'verbose_name_plural': 'deliveries',
            },
        ),
        migrations.CreateModel(
            name='LedgerEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('seq', models.BigIntegerField()),
                ('epoch', models.PositiveIntegerField(help_text='Starts at 1, and goes up with each restore.')),
                ('at', models.DateTimeField()),
                ('action', models.CharField(db_comment='Named in code.', max_length=60)),
                ('object_id', models.CharField(db_comment='An id.', max_length=80)),
                ('sealed_id', models.UUIDField(null=True)),
                ('sealed_digest', models.CharField(db_comment='Of ciphertext, so it confirms no guess.', max_length=64)),
                ('facts', models.JSONField(db_comment='Ids, numbers, digests and slugs; `record` refuses anything else.')),
                ('previous', models.CharField(db_comment='A hash.', max_length=64)),
                ('hash', models.CharField(db_comment='A hash.', max_length=64)),
                ('signature', models.BinaryField(db_comment='Of the hash.')),
                ('actor', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'verbose_name_plural': 'ledger entries',
                'indexes': [models.Index(fields=['project', 'action', 'seq'], name='capsules_le_project_cdee78_idx'), models.Index(fields=['project', 'object_id', 'seq'], name='capsules_le_project_e122c0_idx')],
                'constraints': [models.UniqueConstraint(fields=('project', 'seq'), name='one_entry_in_each_place')],
            },
        ),
        migrations.CreateModel(
            name='RetentionPolicy',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('version', models.PositiveIntegerField(default=0)),
                ('days', models.JSONField(db_comment='For each kind, a number of days or null.', default=dict)),
                ('longest_pin_days', models.PositiveIntegerField(default=365)),
                ('author', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
            options={
                'verbose_name_plural': 'retention policies',
                'constraints': [models.UniqueConstraint(fields=('project', 'version'), name='one_retention_policy_version')],
            },
        ),
        migrations.AddIndex(
            model_name='sealed',
            index=models.Index(fields=['project', 'kind', 'created_at'], name='capsules_se_project_774035_idx'),
        ),
        migrations.AddIndex(
            model_name='sealed',
            index=models.Index(condition=models.Q(('state', 'suppressed')), fields=['id'], name='suppressed'),
        ),
        migrations.AddConstraint(
            model_name='runjournal',
            constraint=models.UniqueConstraint(fields=('run', 'index'), name='one_journal_for_each_repeat'),
        ),
        migrations.AddConstraint(
            model_name='registeredtarget',
            constraint=models.UniqueConstraint(fields=('project', 'name', 'version'), name='one_target_version'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', 'queue', 'due_at'], name='capsules_jo_state_0e9ee9_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_jo_project_967824_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['kind', 'created_at'], name='capsules_jo_kind_ddae2e_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['ended_at'], name='capsules_jo_ended_a_c01656_idx'),
        ),
        migrations.AddIndex(
            model_name='erasure',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_er_project_8ae88b_idx'),
        ),
        migrations.AddIndex(
            model_name='capsule',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_ca_project_7112ff_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_ru_project_65e460_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'outcome', 'created_at', 'id'], name='capsules_ru_project_e08407_idx'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_de_project_6f685f_idx'),
        ),
    ]
