"""Reads targets and recipes, and refuses a bad one with its file, its line and the fix."""

from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from faultcap.errors import InvalidFile
from faultcap.spec.dataset import Dataset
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
    recipe = documents.load(path, Recipe, partial(check_recipe, target=target))
    return replace(recipe, data={name: _with_files(each, Path(path)) for name, each in recipe.data.items()})


def _with_files(dataset: Dataset, recipe: Path) -> Dataset:
    folder = recipe.resolve().parent
    for name in dataset.files:
        # A recipe is not trusted, so it reaches no further than its folder of cases.
        if not (folder / name).resolve().is_relative_to(folder.parent):
            raise InvalidFile(str(recipe), f"the file {name} of its data lies outside its folder of cases.")
        part = asdict(documents.load(folder / name, Dataset))
        dataset = replace(dataset, **{field: value for field, value in part.items() if value})
    return replace(dataset, files=[])


def parse_recipe(data: str | bytes, source: str = "recipe", target: Target | None = None) -> Recipe:
    return documents.parse(data, Recipe, source, partial(check_recipe, target=target))


def recipe_from(plain: Any, source: str = "recipe", target: Target | None = None) -> Recipe:
    return documents.convert(plain, Recipe, source, partial(check_recipe, target=target))
