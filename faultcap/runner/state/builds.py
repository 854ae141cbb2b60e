"""One build of a target: its version, its source, and what installing it made."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import msgspec

from faultcap.limits import limit
from faultcap.runner.errors import Deadline, WorkspaceError
from faultcap.runner.recorder import RUN, Recorder
from faultcap.runner.sandbox.folders import locked, matching, new_workspace_folder, private_folder
from faultcap.runner.sandbox.processes import Process
from faultcap.runner.sandbox.supervisor.client import Supervisor
from faultcap.runner.sandbox.supervisor.folders import remove_tree
from faultcap.runner.state.source import SourceFile, noting_reads, read_file, read_source, write_files
from faultcap.spec.common import version_of
from faultcap.spec.journal import ProcessStarted
from faultcap.spec.placeholders import expand
from faultcap.spec.target import Command, TargetFile

INSTALL = "install"
UNUSED_SECONDS = 14 * 24 * 3600


def arguments_of(command: Command, values: Mapping[str, object]) -> list[str]:
    return [expand(argument, values) for argument in command]


class Artifact:
    """Reads the build's source when it is made. Raises WorkspaceError."""

    def __init__(self, target_file: TargetFile, name: str, cache: Path, skip: Iterable[Path]) -> None:
        self._target = target_file.target
        self._directory = target_file.directory.resolve()
        build = self._target.build(name)
        source = build.source or self._target.source
        self._source = read_source(source, self._directory, skip) | target_file.over_source if source else {}
        digests = {path: file.digest for path, file in self._source.items()}
        self.has_source = bool(source)
        self.version = version_of([msgspec.structs.replace(self._target, builds={}), build.vars, digests])
        self.values: dict[str, object] = {
            "python": sys.executable,
            "target_dir": str(self._directory),
            **{f"vars.{key}": value for key, value in build.vars.items()},
        }
        self._digests_by_name = digests
        self._declared = self._inputs(digests) if self._target.install and self._target.install_inputs else digests
        self._place(cache, self._declared)
        if self._outdated():
            self._place(cache, digests)

    def _place(self, cache: Path, inputs: Mapping[str, str]) -> None:
        self.install_version = self._install_version(inputs)
        self.folder = cache / "builds" / self.install_version.removeprefix("sha256:")[:24]
        self.values["build_dir"] = str(self.folder / "build")
        self._copy = self.folder / "copy"
        self._receipt = self.folder / "installed.json"
        self._also_read = self.folder / "also-read.json"

    def install(self, scratch: Path, recorder: Recorder, deadline: Deadline) -> None:
        self._install_once(scratch, recorder, deadline)
        if name := self._outdated():  # Another build made this install after this one was read.
            raise WorkspaceError(
                f"Installing reads {name}, which `install_inputs` does not list, and the install is of another "
                "version of it. List it there, or leave `install_inputs` out."
            )

    def _outdated(self) -> str | None:
        """A file that the install read though it is not a declared input, and that is different in this build."""
        try:
            then = msgspec.json.decode(self._also_read.read_bytes(), type=dict[str, str | None])
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        now = self._with_siblings([name for name, digest in then.items() if digest])
        return next((name for name in then | now if then.get(name, "") != now.get(name, "")), None)

    def _with_siblings(self, read: list[str]) -> dict[str, str | None]:
        """Their digests, and the names beside them that a pattern such as `src/*.c` would match too."""
        digests = self._digests_by_name
        patterns = {(PurePosixPath(name).parent, PurePosixPath(name).suffix) for name in read}
        beside = [name for name in digests if (PurePosixPath(name).parent, PurePosixPath(name).suffix) in patterns]
        return {**dict.fromkeys(beside), **{name: digests[name] for name in read if name in digests}}

    def _install_once(self, scratch: Path, recorder: Recorder, deadline: Deadline) -> None:
        """The receipt is written last, so an install that was cut short is begun again."""
        with suppress(FileNotFoundError):
            os.utime(self._receipt)
            return
        with locked(private_folder(self.folder.parent) / f"{self.folder.name}.lock", deadline.check):
            if self._receipt.exists():
                return
            self._remove_unused()
            remove_tree(str(self.folder))
            (self.folder / "build").mkdir(parents=True)
            self._copy.mkdir()
            rewritten: dict[str, str] = {}
            if self._target.install:
                write_files(self._source, self._copy)
                with noting_reads(self._copy, self._source.keys() - self._declared.keys()) as read:
                    self._run_install(scratch, recorder, deadline)
                self._also_read.write_bytes(msgspec.json.encode(self._with_siblings(read)))
                rewritten = self._keep_only_products()
            draft = self._receipt.with_suffix(".draft")
            draft.write_bytes(msgspec.json.encode(rewritten))
            draft.replace(self._receipt)

    def lay_into(self, workspace: Path) -> None:
        """What installing made, with today's source over it."""
        if not self.has_source:
            return
        shutil.copytree(self._copy, workspace, symlinks=True, dirs_exist_ok=True)
        rewritten = msgspec.json.decode(self._receipt.read_bytes())
        write_files(
            {
                name: file
                for name, file in self._source.items()
                if name not in rewritten or rewritten[name] != file.digest
            },
            workspace,
        )

    def _remove_unused(self) -> None:
        """Each run touches its receipt. Without this, every edit of an input would leave an install for ever."""
        for receipt in self.folder.parent.glob(f"*/{self._receipt.name}"):
            with suppress(FileNotFoundError):
                if receipt.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    receipt.unlink()
                    remove_tree(str(receipt.parent))

    def _run_install(self, scratch: Path, recorder: Recorder, deadline: Deadline) -> None:
        # A package manager needs the caller's settings, for its index, proxy and cache. Faultcap's own hold keys.
        env = {key: value for key, value in os.environ.items() if not key.startswith("FAULTCAP_")}
        cwd = self._copy if self.has_source else self.folder / "build"
        recorder.add(ProcessStarted(service=INSTALL), RUN)
        with Supervisor(new_workspace_folder(scratch)) as supervisor:
            for command in self._target.install:
                process = Process(supervisor, arguments_of(command, self.values), env, cwd)
                try:
                    process.result(limit("install_seconds"), deadline.check)
                except WorkspaceError as error:
                    raise WorkspaceError(f"Installing failed. {error}") from None

    def _keep_only_products(self) -> dict[str, str]:
        """Take the source out of the copy, where it would go stale. Returns the files that installing rewrote."""
        rewritten = {}
        for name, file in self._source.items():
            if read_file(self._copy / name) == file:
                (self._copy / name).unlink()
                remove_tree(str((self._copy / name).parent / "__pycache__"))
            else:
                rewritten[name] = file.digest
        return rewritten

    def _install_version(self, inputs: Mapping[str, str]) -> str:
        if not self._target.install:
            return version_of(self._target.name)
        commands = [arguments_of(command, {**self.values, "build_dir": ""}) for command in self._target.install]
        described = [[self._describe(argument) for argument in command] for command in commands]
        # An install from before reads were noted may be stale, so it is not found again.
        noted = ["reads"] if self.has_source and self._target.install_inputs else []
        return version_of([self._target.name, sys.version, described, inputs, *noted])

    def _describe(self, argument: str) -> str:
        """An install depends on a file beside the target that its command names, such as a list of requirements.

        Where the inputs are declared, it does not matter where the checkout is, so several can share one install.
        """
        anywhere = bool(self._target.install_inputs)
        if argument == sys.executable and anywhere:
            return os.path.realpath(argument)
        if argument.startswith(f"{self._directory}/") and Path(argument).is_file():
            return ("" if anywhere else argument) + version_of(self._digests([Path(argument)]))
        return argument

    def _inputs(self, digests: Mapping[str, str]) -> dict[str, str]:
        inputs = {}
        for written in self._target.install_inputs:
            pattern = str(PurePosixPath(expand(written, self.values)))
            if self.has_source:
                patterns = (pattern, f"{pattern}/*")
                found = {name: digests[name] for name in digests if any(fnmatchcase(name, each) for each in patterns)}
            else:
                matches = matching(self._directory, pattern)
                found = self._digests([*matches, *(path for match in matches for path in match.rglob("*"))])
            if not found:
                raise WorkspaceError(
                    f"`install_inputs` lists {written}, which matches no file of the build. "
                    "Correct it, or check that git does not ignore the file."
                )
            inputs.update(found)
        return inputs

    def _digests(self, paths: Iterable[Path]) -> dict[str, str]:
        files = [path for path in paths if path.is_file()]
        return {os.path.relpath(path, self._directory): SourceFile(path.read_bytes()).digest for path in files}
