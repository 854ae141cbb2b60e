"""Reads targets and recipes, and refuses a bad one with its file, its line and the fix."""

from functools import partial
from pathlib import Path
from typing import Any

from faultcap.spec.files import documents
from faultcap.spec.recipe import Recipe
from faultcap.spec.rules.recipes import check_recipe
from faultcap.spec.rules.targets import check_target
from faultcap.spec.target import Target, TargetFile


def load_target(path: Path | str) -> TargetFile:
    """`path` is the file, or a folder that holds target.yaml."""
    file = Path(path) / "target.yaml" if Path(path).is_dir() else Path(path)
    return TargetFile(documents.load(file, Target, check_target), file.parent.resolve())


def parse_target(data: str | bytes, source: str = "target") -> Target:
    return documents.parse(data, Target, source, check_target)


def load_recipe(path: Path | str, target: Target | None = None) -> Recipe:
    return documents.load(path, Recipe, partial(check_recipe, target=target))


def parse_recipe(data: str | bytes, source: str = "recipe", target: Target | None = None) -> Recipe:
    return documents.parse(data, Recipe, source, partial(check_recipe, target=target))


def recipe_from(plain: Any, source: str = "recipe", target: Target | None = None) -> Recipe:
    return documents.convert(plain, Recipe, source, partial(check_recipe, target=target))
