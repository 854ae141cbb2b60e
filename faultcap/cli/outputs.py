"""Files that a command writes once its runs are over."""

from collections.abc import Iterable
from pathlib import Path

from faultcap.errors import Refusal


def reserve(path: Path | None, inputs: Iterable[Path | str | None], *, clear: bool = False) -> Path | None:
    """Refuse now a path that could not be written later. `clear` removes an old report, which could pass for new."""
    if path is None:
        return None
    if path.is_dir():
        raise Refusal(f"{path} is a folder. Name a file to write.", code="bad_usage")
    if any(path.resolve() == Path(given).resolve() for given in inputs if given):
        raise Refusal(f"{path} is one of the inputs, and would be overwritten. Name another file.", code="bad_usage")
    path.parent.mkdir(parents=True, exist_ok=True)
    if clear and path.is_file():
        path.write_bytes(b"")
    return path
