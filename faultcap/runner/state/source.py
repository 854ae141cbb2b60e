"""Reads a build's source: a working tree with its edits, or a git ref. It only ever reads the checkout."""

import hashlib
import io
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from faultcap.limits import limit, setting
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.folders import make_room
from faultcap.runner.sandbox.programs import find_program, require_program
from faultcap.spec.target import GitSource


class SourceFile(NamedTuple):
    data: bytes
    executable: bool = False
    link: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(bytes([self.executable, self.link]) + self.data).hexdigest()


def folder_of(source: str | GitSource, directory: Path) -> Path:
    return (directory / (source.path if isinstance(source, GitSource) else source)).resolve()


def commit_of(source: str | GitSource, directory: Path) -> str | None:
    """For a working tree, the commit that it was edited from. None if git does not track the source."""
    root, ref = folder_of(source, directory), source.git if isinstance(source, GitSource) else "HEAD"
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
        return commit if _git(root, "ls-tree", commit) else None
    except WorkspaceError:
        return None


def read_source(source: str | GitSource, directory: Path, skip: Iterable[Path]) -> dict[str, SourceFile]:
    """The files are held in memory, so that an edit during a long search cannot change the build under it."""
    root = folder_of(source, directory)
    if not root.is_dir():
        raise WorkspaceError(f"The source folder {root} does not exist. `source` is relative to the target file.")
    if isinstance(source, GitSource):
        found = _files_at_ref(root, source.git)
    else:
        found = _working_files(root, tuple(f"{path}/" for path in skip if path.is_relative_to(root)))
    files, room = {}, limit("archive_bytes")
    for name, file in found:
        if name.encode(errors="replace").decode() != name:
            raise WorkspaceError(
                f"The name of the source file {name!a} is not UTF-8. Rename it, or have git ignore it."
            )
        files[name] = file
        if (room := room - len(file.data)) < 0:
            raise WorkspaceError(
                f"The source in {root} is larger than {limit('archive_bytes')} bytes. "
                f"Have git ignore what the target does not need, or raise {setting('archive_bytes')}."
            )
    if not files:
        raise WorkspaceError(f"The source in {root} has no files.")
    return files


def read_file(path: Path) -> SourceFile | None:
    if path.is_symlink():
        return SourceFile(os.fsencode(path.readlink()), link=True)
    if path.is_file():
        return SourceFile(path.read_bytes(), executable=bool(path.stat().st_mode & stat.S_IXUSR))
    return None


def write_files(files: Mapping[str, SourceFile], folder: Path) -> None:
    for name, file in files.items():
        path = make_room(folder, name)
        if file.link:
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            if file.executable:
                path.chmod(0o755)


@contextmanager
def noting_reads(folder: Path, names: Iterable[str]) -> Iterator[list[str]]:
    """Afterwards the list holds those files that were read, moved or linked: all, where access times are not kept."""

    def stamp(name: str) -> tuple[int, int] | None:
        with suppress(OSError):
            info = (folder / name).lstat()
            return info.st_atime_ns, info.st_nlink
        return None

    for name in (names := sorted(names)):
        os.utime(folder / name, ns=(0, (folder / name).lstat().st_mtime_ns), follow_symlinks=False)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as sample:
        sample.write(b"-")
        os.utime(sample.fileno(), (0, 1))
        os.pread(sample.fileno(), 1, 0)
        is_kept = os.fstat(sample.fileno()).st_atime_ns > 0
    read: list[str] = []
    yield read
    read += [name for name in names if not is_kept or stamp(name) != (0, 1)]


def _working_files(root: Path, skip: tuple[str, ...]) -> Iterator[tuple[str, SourceFile]]:
    for name in working_names(root):
        path = root / name
        if f"{path}/".startswith(skip):
            continue
        if file := read_file(path):
            yield name, file
        elif (path / ".git").exists():
            yield from ((str(Path(name, inner)), file) for inner, file in _working_files(path, skip))


def working_names(root: Path) -> list[str]:
    if not find_program("git"):
        return [str(path.relative_to(root)) for path in root.rglob("*") if ".git" not in path.parts]
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        names = _git(root, *listing)
    except WorkspaceError:
        names = b""
    if not names:
        # Outside a repository, or in a folder that one ignores, the folder's own .gitignore still counts.
        with tempfile.TemporaryDirectory() as empty:
            _git(root, "init", "--quiet", "--bare", "--template=", empty)
            names = _git(root, f"--git-dir={empty}", "--work-tree=.", *listing)
    return [os.fsdecode(name) for name in names.split(b"\0") if name]


def _files_at_ref(root: Path, ref: str) -> Iterator[tuple[str, SourceFile]]:
    try:
        listing = _git(root, "ls-tree", "-r", "-z", "--end-of-options", ref)
    except WorkspaceError as error:
        advice = f"Check that the repository at {root} has that ref; a shallow clone may lack it."
        raise WorkspaceError(f"The source {ref!r} cannot be read: {error} {advice}") from None
    entries = [(*line.split(b"\t", 1)[0].split(), line.split(b"\t", 1)[1]) for line in listing.split(b"\0") if line]
    blobs = [(mode, oid, name) for mode, kind, oid, name in entries if kind == b"blob"]
    contents = io.BytesIO(_git(root, "cat-file", "--batch", stdin=b"".join(oid + b"\n" for _, oid, _ in blobs)))
    for mode, _, name in blobs:
        data = contents.read(int(contents.readline().split()[2]) + 1)[:-1]
        yield os.fsdecode(name), SourceFile(data, executable=mode == b"100755", link=mode == b"120000")


def _git(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # A git hook that runs Faultcap sets these for its own repository and working folder.
    env = {key: value for key, value in os.environ.items() if key not in {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}}
    done = subprocess.run([require_program("git"), *arguments], cwd=root, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise WorkspaceError(f"git says: {done.stderr.decode(errors='replace').strip().rstrip('.')}.")
    return done.stdout
