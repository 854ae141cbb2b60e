"""Builds the middleware with a private copy of the engine modules that it imports.

So secrets are removed by the same code as in the store, and an application installs none of the server's dependencies.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "faultcap_capture"
COPY = PACKAGE / "_engine"
ENGINE = COPY if COPY.is_dir() else HERE.parent / "faultcap"
"""A source distribution holds the copy already."""
ENGINE_IMPORT = re.compile(r"^( *from )faultcap\b", re.MULTILINE)


def version() -> str:
    return re.findall(r'__version__ = "(.+)"', (ENGINE / "__init__.py").read_text("utf-8"))[0]


def engine_files_imported_by(file: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and (module := (node.module or "").split("."))[0] == "faultcap":
            for name in node.names:
                parts = [*module[1:], name.name]
                for place in (ENGINE.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)):
                    yield from filter(Path.is_file, [place / "__init__.py", place.with_suffix(".py")])


def modules() -> dict[Path, Path]:
    """Each source file, and its place in the distribution."""
    places = {file: file for file in PACKAGE.rglob("*.py")}
    unread = list(places)
    while unread:
        for file in set(engine_files_imported_by(unread.pop())) - places.keys():
            places[file] = COPY / file.relative_to(ENGINE)
            unread.append(file)
    return {file: place.relative_to(HERE) for file, place in places.items()}


class WithEngine(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = TemporaryDirectory()
        for file, place in modules().items():
            built = Path(self.folder.name, place)
            built.parent.mkdir(parents=True, exist_ok=True)
            built.write_text(ENGINE_IMPORT.sub(r"\1faultcap_capture._engine", file.read_text("utf-8")), "utf-8")
            build_data["force_include"][str(built)] = place.as_posix()

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
