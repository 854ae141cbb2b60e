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
            name='LiveApproval',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('tool', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('approved_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='live_approvals', to='capsules.run')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ToolFixture',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('tool', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('call_key', capsules.vault.models.DigestField(max_length=64, null=True)),
                ('path_key', capsules.vault.models.DigestField(max_length=64, null=True)),
                ('provenance', models.CharField(choices=[('recorded', 'recorded'), ('analyst_fixture', 'analyst_fixture'), ('ai_fixture', 'ai_fixture'), ('simulator', 'simulator'), ('live_readonly', 'live_readonly'), ('live_explicit', 'live_explicit')], max_length=20)),
                ('has_side_effects', models.BooleanField()),
                ('reach', models.CharField(choices=[('replay', 'this replay only'), ('branch', 'every run on this branch'), ('project', 'the whole project')], max_length=10, verbose_name='scope')),
                ('branch', models.UUIDField(db_index=True, null=True)),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('created_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='own_fixtures', to='capsules.run')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('supersedes', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='successor', to='fixtures_app.toolfixture')),
            ],
            options={
                'verbose_name': 'fixture',
            },
        ),
        migrations.CreateModel(
            name='Replay',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='replay', serialize=False, to='capsules.run')),
                ('branch', models.UUIDField(db_index=True)),
                ('carried', models.ManyToManyField(related_name='carried_into', to='fixtures_app.toolfixture')),
            ],
        ),
        migrations.CreateModel(
            name='FixtureUse',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='fixture_uses', to='capsules.run')),
                ('fixture', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uses', to='fixtures_app.toolfixture')),
            ],
        ),
        migrations.CreateModel(
            name='FixtureRequirement',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('tool', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('call_key', capsules.vault.models.DigestField(db_index=True, max_length=64, null=True)),
                ('answered_at', models.DateTimeField(null=True)),
                ('answered_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='requirements', to='capsules.run')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
                ('fixture', models.ForeignKey(help_text='None if its answer was a live call.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='fixtures_app.toolfixture')),
            ],
            options={
                'verbose_name': 'requirement',
            },
        ),
        migrations.CreateModel(
            name='LiveWrite',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('tool', models.TextField(db_comment='A name from a target file, which only an operator writes.')),
                ('key', capsules.vault.models.DigestField(max_length=64, null=True)),
                ('answered_at', models.DateTimeField(null=True)),
                ('content', capsules.vault.models.SealedField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='capsules.sealed')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='live_writes', to='capsules.run')),
                ('scope', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.accessscope')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('run', 'key'), name='one_of_each_live_write')],
            },
        ),
        migrations.AddIndex(
            model_name='toolfixture',
            index=models.Index(fields=['project', 'created_at', 'id'], name='fixtures_ap_project_d375df_idx'),
        ),
        migrations.AddIndex(
            model_name='toolfixture',
            index=models.Index(fields=['project', 'tool', 'created_at'], name='fixtures_ap_project_3201fc_idx'),
        ),
        migrations.AddIndex(
            model_name='toolfixture',
            index=models.Index(fields=['project', 'tool', 'path_key', 'created_at'], name='fixtures_ap_project_b7ae85_idx'),
        ),
        migrations.AddIndex(
            model_name='toolfixture',
            index=models.Index(fields=['project', 'call_key', 'created_at'], name='fixtures_ap_project_f8388b_idx'),
        ),
        migrations.AddConstraint(
            model_name='fixtureuse',
            constraint=models.UniqueConstraint(fields=('run', 'fixture'), name='one_use_for_each_run'),
        ),
        migrations.AddIndex(
            model_name='fixturerequirement',
            index=models.Index(fields=['project', 'created_at', 'id'], name='fixtures_ap_project_1023dd_idx'),
        ),
    ]
