"""Keeps keys out of the main database, and so out of its snapshots."""

from typing import Any

from django.db.models import Model

KEYS = "keys"
KEY_STORE_MODELS = {
    "keystorehead",
    "datakey",
    "term",
    "projectmark",
    "suppression",
    "checkpoint",
    "snapshot",
    "keybackup",
}


def database_of(app_label: str, model_name: str | None) -> str:
    return KEYS if app_label == "capsules" and model_name in KEY_STORE_MODELS else "default"


class KeyStoreRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return database_of(model._meta.app_label, model._meta.model_name)

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, model_name: str | None = None, **hints: Any) -> bool:
        return db == database_of(app_label, model_name)
