"""Keeps the key store apart: a model that sets `in_key_store = True` lives in the database `keys`."""

from typing import Any

from django.apps import apps
from django.db.models import Model


class KeyStoreRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return _database_of(model._meta.app_label, model._meta.model_name)

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, model_name: str | None = None, **hints: Any) -> bool:
        return db == _database_of(app_label, model_name)


def _database_of(app_label: str, model_name: str | None) -> str:
    # A migration's copy of a model has only its fields, so the flag is read from the model of today.
    model = apps.all_models.get(app_label, {}).get((model_name or "").lower())
    return "keys" if getattr(model, "in_key_store", False) else "default"
