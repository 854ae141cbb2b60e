"""The files that a registered target carries: its own folder, and each build's source as it was when registered."""

import io
import os
import re
import tarfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from faultcap.errors import Refusal
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.state.source import SourceFile, folder_of, read_source, write_files
from faultcap.spec.placeholders import names_in
from faultcap.spec.target import GitSource, Target, TargetFile

TARGET_FOLDER = "target"
SQLITE_SUFFIXES = ("", "-wal", "-journal")


def pack(target_file: TargetFile, skip: Iterable[Path]) -> bytes:
    target = target_file.target
    if re.search(rb"\$\{target_dir\}/\.\.", msgspec.json.encode(target)):
        raise Refusal(
            "The target reaches outside its folder with ${target_dir}/.., and workers get that folder alone. "
            "Move the target file up, or name the code as its `source`.",
            code="target_not_portable",
        )
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for folder, source in _folders(target).items():
            try:
                files = read_source(source, target_file.directory, skip)
            except WorkspaceError as error:
                raise Refusal(str(error), code="source_unreadable") from None
            for name in sorted(files):
                if folder != TARGET_FOLDER or not _is_evidence(name, files[name].data):
                    _add(tar, f"{folder}/{name}", files[name])
    return archive.getvalue()


def with_origins(archive: bytes, target_file: TargetFile) -> bytes:
    """Notes where each folder came from, so that a file is still known there once it has changed."""
    folders = _folders(target_file.target).items()
    origins = {folder: str(folder_of(source, target_file.directory)) for folder, source in folders}
    return tarfile.TarInfo.create_pax_global_header(origins) + archive if origins else archive


def copy_in(archive: bytes, path: Path) -> str | None:
    """The name of a file that was read from this path, is its SQLite journal, or has the same content."""
    paths, size = {f"{path}{suffix}" for suffix in SQLITE_SUFFIXES}, path.stat().st_size if path.is_file() else 0
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            folder, _, name = member.name.partition("/")
            is_from_there = member.isfile() and str(Path(tar.pax_headers.get(folder, ""), name)) in paths
            if is_from_there or (member.size == size > 0 and _read(tar, member).data == path.read_bytes()):
                return name
    return None


def unpack(archive: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        write_files({member.name: _read(tar, member) for member in tar}, folder)
    (folder / TARGET_FOLDER).mkdir(exist_ok=True)


def unpacked_target(target: Target, folder: Path) -> TargetFile:
    """The target with each build's source at its unpacked copy."""
    sources = _sources(target)
    builds = {
        name: msgspec.structs.replace(build, source=f"../source-{sources.index(source)}")
        if (source := build.source or target.source)
        else build
        for name, build in target.builds.items()
    }
    return TargetFile(msgspec.structs.replace(target, builds=builds), folder / TARGET_FOLDER)


def _folders(target: Target) -> dict[str, str | GitSource]:
    folders = {f"source-{number}": source for number, source in enumerate(_sources(target))}
    if "target_dir" in names_in(target) or (target.install_inputs and not target.source):
        folders[TARGET_FOLDER] = "."
    return folders


def _sources(target: Target) -> list[str | GitSource]:
    return list(dict.fromkeys(source for build in target.builds.values() if (source := build.source or target.source)))


def _is_evidence(name: str, data: bytes) -> bool:
    """Reports, recipes and fixtures often lie beside a target. Erasing a person from one would destroy it too."""
    keys = set(re.findall(rb"(?m)^(\w+):", data)) if name.endswith((".yaml", ".yml")) else set()
    is_an_event = name.endswith(".json") and b'"event_id"' in data and b'"exception"' in data
    return name.endswith(".har") or is_an_event or (b"format" in keys and bool(keys & {b"steps", b"fixtures"}))


def _add(tar: tarfile.TarFile, name: str, file: SourceFile) -> None:
    member = tarfile.TarInfo(name)
    member.mode = 0o755 if file.executable else 0o644
    if file.link:
        member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
    else:
        member.size = len(file.data)
    tar.addfile(member, io.BytesIO(file.data))


def _read(tar: tarfile.TarFile, member: tarfile.TarInfo) -> SourceFile:
    if member.issym():
        return SourceFile(os.fsencode(member.linkname), link=True)
    file = tar.extractfile(member)
    return SourceFile(file.read() if file else b"", executable=member.mode == 0o755)
