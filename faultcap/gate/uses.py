"""What a case takes from its target: seeds, tools and probes, and the files that their commands name."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from faultcap.gate.cases import Contents
from faultcap.runner.state.source import SourceFile, folder_of, read_file, working_names
from faultcap.spec.cel.expressions import reads
from faultcap.spec.common import version_of
from faultcap.spec.placeholders import Unbound, expand
from faultcap.spec.recipe import Step, cel_in, flatten
from faultcap.spec.target import Command, Probe, Seed, TargetFile, Tool

BESIDE = "${target_dir}/"
WORD = re.compile(r"""[^\s'"=<>|;&(),]+""")
Used = Seed | Tool | Probe


class Uses:
    """Files are read from the working tree, so that every build is held to the same ones."""

    def __init__(self, target_file: TargetFile) -> None:
        self._target = target_file.target
        self._directory = target_file.directory

    def digests(self, contents: Contents) -> dict[str, str]:
        used = self._used(contents)
        found = {name: version_of(each) for name, each in used.items()}
        for name in self._named(used):
            if (data := self._read(name)) is not None:
                # Git may check a file out with either line ending.
                digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
                found[f"file {name.removeprefix(BESIDE)}"] = f"sha256:{digest}"
        return dict(sorted(found.items()))

    def source_files(self, contents: Contents) -> dict[str, SourceFile]:
        """Those that come with a build's source, and so would be old in an old build."""
        paths = {name: self._in_source[name] for name in self._named(self._used(contents)) if name in self._in_source}
        return {name: file for name, path in paths.items() if (file := read_file(path))}

    def _used(self, contents: Contents) -> dict[str, Used]:
        target, recipes = self._target, list(filter(None, [contents.recipe, contents.minimized]))
        steps: list[Step] = [step for recipe in recipes for step in flatten([*recipe.setup, *recipe.steps])]
        expressions = {each for recipe in recipes for each in cel_in(recipe)}
        used: dict[str, Used] = {}
        while steps:
            step = steps.pop()
            expressions.update(filter(None, [step.expected_check, step.until.check if step.until else None]))
            if step.tool in target.tools:
                used[f"tool {step.tool}"] = target.tools[step.tool]
            if step.seed in target.seeds and f"seed {step.seed}" not in used:
                used[f"seed {step.seed}"] = target.seeds[step.seed]
                steps += flatten(target.seeds[step.seed].steps)
        read = {name for each in expressions for root, name in reads(each) if root in ("state", "before")}
        return used | {f"probe {name}": probe for name, probe in target.probes.items() if read & {name, None}}

    def _named(self, used: dict[str, Used]) -> list[str]:
        """A file that also starts the target is the code under test, which a fix must be free to change."""
        starts = [self._target.start, *(service.start for service in self._target.services.values())]
        code = {name for command in starts for name in self._names_in(command)}
        return sorted({name for each in used.values() for name in self._names_in(each.command or [])} - code)

    def _names_in(self, command: Command) -> Iterator[str]:
        """Whatever could be a file's name, also in a shell line or as a module."""
        for build in self._target.builds.values():
            values = {f"vars.{name}": value for name, value in build.vars.items()}
            values |= {"target_dir": BESIDE.rstrip("/"), "workspace": "."}
            for argument in map(str, command):
                for word in (argument, *WORD.findall(argument)):
                    with suppress(Unbound):
                        name = expand(word, values)
                        yield name if name.startswith(BESIDE) else os.path.normpath(name)
                        yield from (name.replace(".", "/") + ending for ending in (".py", "/__main__.py"))

    def _read(self, name: str) -> bytes | None:
        if name in (rendered := {os.path.normpath(key): text for key, text in self._target.files.items()}):
            return rendered[name].encode()
        path = self._directory / name.removeprefix(BESIDE) if name.startswith(BESIDE) else self._in_source.get(name)
        with suppress(OSError, ValueError):  # Most words name no file.
            return path.read_bytes() if path and path.is_file() else None
        return None

    @cached_property
    def _in_source(self) -> dict[str, Path]:
        sources = [source for build in self._target.builds.values() if (source := build.source or self._target.source)]
        folders = dict.fromkeys(folder_of(source, self._directory) for source in sources)
        return {name: folder / name for folder in folders if folder.is_dir() for name in working_names(folder)}
