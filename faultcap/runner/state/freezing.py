"""Turning a workspace's state into an archive, and back. The build's code is never part of the state."""

import io
import os
import re
import stat
import tarfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from faultcap.limits import limit, setting
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.supervisor.folders import remove_tree

NEVER_STATE = frozenset({"__pycache__", "postmaster.pid", "postmaster.opts"})
"""Bytecode would let a candidate run the baseline's code. The others describe a process that has ended."""
DELETED = tarfile.CHRTYPE
"""The type of a member that stands for a file of the code which the set-up removed."""
TEXT_BYTES = 1 << 20

Stamps = dict[str, tuple[int, int]]


def walk(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name not in NEVER_STATE:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/")


def stamps_of(workspace: Path) -> Stamps:
    """Taken when the code has been laid, so that freezing can tell what has been written since."""
    return {name: (info.st_size, info.st_ctime_ns) for name, info in walk(workspace)}


def freeze(workspace: Path, code: Stamps, rendered: Collection[str]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        present = dict(walk(workspace))
        for name, info in present.items():
            if name in rendered or code.get(name) == (info.st_size, info.st_ctime_ns):
                continue
            member = tarfile.TarInfo(name)
            member.mode, member.mtime = stat.S_IMODE(info.st_mode), int(info.st_mtime)
            if stat.S_ISREG(info.st_mode):
                member.size = info.st_size
                _require_room(archive.tell() + member.size)
                with (workspace / name).open("rb") as file:
                    tar.addfile(member, file)
            elif stat.S_ISLNK(info.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, str((workspace / name).readlink())
                tar.addfile(member)
            elif stat.S_ISDIR(info.st_mode):
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
        folders = {"", *(name for name, info in present.items() if stat.S_ISDIR(info.st_mode))}
        for name in code:
            if name not in present and name.rpartition("/")[0] in folders:
                member = tarfile.TarInfo(name)
                member.type = DELETED
                tar.addfile(member)
    return archive.getvalue()


def thaw(archive: bytes, workspace: Path) -> None:
    """Written out here since `extractall` would write through a link that the code has in the same place."""
    for member, data in _members(archive):
        path = workspace / member.name
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        elif not member.isdir():
            remove_tree(str(path))
        if member.isdir():
            path.mkdir(exist_ok=True)
            path.chmod(member.mode | stat.S_IRWXU)
        elif member.issym():
            path.symlink_to(member.linkname)
        elif member.type != DELETED:
            path.write_bytes(data)
            path.chmod(member.mode)
            os.utime(path, (member.mtime, member.mtime))


def ports_mentioned(ports: Mapping[str, int], archive: bytes, session: bytes) -> dict[str, int]:
    """A port counts in an address anywhere, and as a bare number in a text file, such as generated settings."""
    texts = [bytes(data) for _, data in _members(archive) if len(data) <= TEXT_BYTES]
    text = b"\n".join([session, *(each for each in texts if b"\0" not in each)])
    return {
        name: port
        for name, port in ports.items()
        if b":%d" % port in archive
        or (b"%d" % port in text and re.search(rb"(?:\b|%%3[Aa])%d\b" % port, text) is not None)
    }


def _members(archive: bytes) -> Iterator[tuple[tarfile.TarInfo, memoryview]]:
    if archive:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in tar:
                yield member, memoryview(archive)[member.offset_data : member.offset_data + member.size]


def _require_room(size: int) -> None:
    if size > limit("archive_bytes"):
        raise WorkspaceError(
            f"The workspace holds more than {limit('archive_bytes')} bytes of state, which is too much to freeze. "
            f"Set up less data, or raise {setting('archive_bytes')}."
        )
