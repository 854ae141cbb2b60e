from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('projects', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='actor',
            name='used_as_dsn_at',
            field=models.DateTimeField(blank=True, help_text='When a token that can do more than report was first seen in a DSN.', null=True),
        ),
        migrations.AlterField(
            model_name='actor',
            name='kind',
            field=models.CharField(choices=[('member', 'Member'), ('token', 'Token'), ('dsn', 'Dsn'), ('operator', 'Operator')], max_length=10),
        ),
        migrations.AddConstraint(
            model_name='actor',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'dsn'), ('removed_at', None)), fields=('project',), name='one_dsn'),
        ),
    ]
