"""Gives each existing ledger entry the access scope of its object."""

from django.db import migrations


def restrict_entries(apps, schema_editor):
    entries = apps.get_model("capsules", "LedgerEntry").objects.using(schema_editor.connection.alias)
    for model in apps.get_models():
        fields = {field.name: field for field in model._meta.fields}
        if model is entries.model or "scope" not in fields or not fields["scope"].is_relation:
            continue
        ids = [name for name in ("id", "content") if name in fields]
        restricted = model._default_manager.using(entries.db).filter(scope__isnull=False)
        for project, scope in list(restricted.values_list("project", "scope").distinct()):
            named = [str(each) for row in restricted.filter(scope=scope).values_list(*ids) for each in row]
            for start in range(0, len(named), 500):
                entries.filter(project=project, object_id__in=named[start : start + 500]).update(scope=scope)


class Migration(migrations.Migration):
    dependencies = [
        ("capsules", "0004_ledger_entry_scope"),
        ("fixtures_app", "0001_initial"),
        ("investigations", "0001_initial"),
    ]

    operations = [migrations.RunPython(restrict_entries, migrations.RunPython.noop)]
