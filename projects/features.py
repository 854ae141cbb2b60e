"""An app is split into features: subpackages, each with its own models, urls, admin and hooks."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from django.apps import AppConfig


def feature_modules(app: str, name: str) -> list[ModuleType]:
    """Import the module `name` of each of the app's features that has one."""
    features = pkgutil.iter_modules(import_module(app).__path__, f"{app}.")
    wanted = (f"{feature.name}.{name}" for feature in features if feature.ispkg)
    return [import_module(module) for module in wanted if find_spec(module)]


class FeaturesConfig(AppConfig):
    def ready(self) -> None:
        feature_modules(self.name, "hooks")
