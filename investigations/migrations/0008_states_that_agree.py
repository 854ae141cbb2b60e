"""Puts right the anomalies and investigations whose state outlived what it rested on."""

from django.db import migrations
from django.db.models import Q


def agree(apps, schema_editor):
    alias = schema_editor.connection.alias
    anomalies = apps.get_model("investigations", "Anomaly").objects.using(alias)
    investigations = apps.get_model("investigations", "Investigation").objects.using(alias)
    held = Q(investigation__content__state="live")
    anomalies.filter(held, status="untriaged").update(status="investigating", rank=1)
    anomalies.filter(status="investigating").exclude(held).update(status="untriaged", rank=0)
    ended = investigations.filter(
        Q(case__retired_at__isnull=False) | Q(case__content__state__in=["expired", "deleted", "erased"])
    )
    ended.filter(versions__origin="minimized").update(case=None, stage="minimized")
    ended.update(case=None, stage="reproduced")


class Migration(migrations.Migration):
    dependencies = [("investigations", "0007_merging_and_titles")]

    operations = [migrations.RunPython(agree, migrations.RunPython.noop)]
