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
            name='DataKey',
            fields=[
                ('serial', models.BigAutoField(primary_key=True, serialize=False)),
                ('id', models.UUIDField(unique=True)),
                ('project_id', models.UUIDField()),
                ('wrapped', models.BinaryField(db_comment='Wrapped by the root key.')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='KeyStoreHead',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('secret', models.BinaryField(db_comment='Wrapped. The signing, digest and pseudonym keys derive from it.')),
                ('applied', models.BigIntegerField(default=0)),
                ('applied_hash', models.CharField(db_comment='Of the last erasure log entry applied.', default='', max_length=64)),
                ('restored_serial', models.BigIntegerField(default=0)),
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
                ('ended_at', models.DateTimeField(null=True)),
                ('actor', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('explanation', capsules.vault.models.SealedField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='capsules.sealed')),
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
        migrations.AddIndex(
            model_name='sealed',
            index=models.Index(fields=['project', 'kind', 'created_at'], name='capsules_se_project_774035_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', 'queue', 'due_at'], name='capsules_jo_state_0e9ee9_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['project', 'created_at', 'id'], name='capsules_jo_project_967824_idx'),
        ),
    ]
