import django.db.models.deletion
import faultcap.seam
import projects.models
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='IdempotencyRecord',
            fields=[
                ('key', models.SlugField(db_comment="A keyed hash of the token's id and its key.", max_length=64, primary_key=True, serialize=False)),
                ('request', models.SlugField(db_comment='A keyed hash of the path and the body.', db_index=False, max_length=64)),
                ('status', models.PositiveSmallIntegerField(null=True)),
                ('location', models.TextField(db_comment='A route of ours, with ids only.', default='')),
                ('outline', models.JSONField(db_comment="The answer's ids, states and counts.", null=True)),
                ('outline_is_whole', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(db_index=True, default=faultcap.seam.now)),
            ],
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('slug', models.SlugField(unique=True)),
                ('number', models.PositiveIntegerField(default=projects.models.new_project_number, editable=False, help_text='Its id in a Sentry DSN.', unique=True)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
            ],
        ),
        migrations.CreateModel(
            name='SignInLink',
            fields=[
                ('digest', models.SlugField(max_length=64, primary_key=True, serialize=False)),
                ('username', models.CharField(db_comment="An account's name.", max_length=150)),
                ('expires_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Actor',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('member', 'Member'), ('token', 'Token'), ('operator', 'Operator')], max_length=10)),
                ('name', models.CharField(db_comment="A member's user name, or a token's label.", max_length=150)),
                ('role', models.CharField(choices=[('reporter', 'Reporter'), ('viewer', 'Viewer'), ('analyst', 'Analyst'), ('approver', 'Approver'), ('admin', 'Admin')], max_length=10)),
                ('token_digest', models.SlugField(editable=False, max_length=64, null=True, unique=True)),
                ('created_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('updated_at', models.DateTimeField(default=faultcap.seam.now, editable=False)),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('removed_at', models.DateTimeField(blank=True, null=True)),
                ('changed_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.actor')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='actors', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='actors', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='AccessScope',
            fields=[
                ('id', models.UUIDField(default=faultcap.seam.new_id, editable=False, primary_key=True, serialize=False)),
                ('members', models.ManyToManyField(related_name='scopes', to='projects.actor')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='projects.project')),
            ],
        ),
        migrations.AddConstraint(
            model_name='actor',
            constraint=models.UniqueConstraint(condition=models.Q(('removed_at', None)), fields=('project', 'user'), name='one_membership'),
        ),
        migrations.AddConstraint(
            model_name='actor',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'operator')), fields=('project',), name='one_operator'),
        ),
    ]
