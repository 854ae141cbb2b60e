"""Takes one database to a version of the schema, running every migration made since the first release."""

from collections.abc import Mapping
from typing import Any

from django.db import router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.db.models import Model

Version = Mapping[str, str]
"""By app, its last migration."""

FIRST_RELEASE: Version = {
    "account": "0009_emailaddress_unique_primary_email",
    "admin": "0003_logentry_add_action_flag_choices",
    "auth": "0012_alter_user_first_name_max_length",
    "capsules": "0001_initial",
    "contenttypes": "0002_remove_content_type_name",
    "fixtures_app": "0001_initial",
    "investigations": "0001_initial",
    "projects": "0001_initial",
    "sessions": "0001_initial",
    "socialaccount": "0006_alter_socialaccount_extra_data",
}


def latest() -> Version:
    return dict(MigrationLoader(None).graph.leaf_nodes())


def unknown(version: Version) -> list[str]:
    """Those of its migrations that only a later Faultcap has."""
    return [".".join(node) for node in sorted(version.items() - MigrationLoader(None).graph.nodes.keys())]


def models_at(version: Version, alias: str) -> list[type[Model]]:
    state = MigrationLoader(None).project_state(list(version.items()))
    return [model for model in state.apps.get_models(include_auto_created=True) if _has_table(model, alias)]


def _has_table(model: type[Model], alias: str) -> bool:
    return model._meta.managed and not model._meta.proxy and router.allow_migrate_model(alias, model)


def migrate(database: BaseDatabaseWrapper, version: Version | None = None) -> None:
    executor = _Executor(database)
    if not executor.loader.applied_migrations:
        _create_first_release(executor)
        executor = _Executor(database)
    plan = executor.migration_plan(list(version.items()) if version else executor.loader.graph.leaf_nodes())
    if plan:
        executor.migrate(None, plan)


def _create_first_release(executor: MigrationExecutor) -> None:
    """In one step, which is several times as quick. None of these migrations puts a row in an empty database."""
    database, graph = executor.connection, executor.loader.graph
    executor.recorder.ensure_schema()
    with database.schema_editor() as editor:
        for model in models_at(FIRST_RELEASE, database.alias):
            if not model._meta.auto_created:
                editor.create_model(model)
        for node in sorted({node for last in FIRST_RELEASE.items() for node in graph.forwards_plan(last)}):
            executor.recorder.record_applied(*node)


class _Executor(MigrationExecutor):
    def apply_migration(self, state: ProjectState, migration: Migration, *args: Any, **options: Any) -> ProjectState:
        """Django may record a migration only after its commit. A kill between the two would make it run again."""
        if not migration.atomic:
            return super().apply_migration(state, migration, *args, **options)
        with self.connection.constraint_checks_disabled(), transaction.atomic(using=self.connection.alias):
            return super().apply_migration(state, migration, *args, **options)
