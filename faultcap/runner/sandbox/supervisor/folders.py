"""Removing a folder that a target has had the use of."""

import os
from contextlib import suppress


def remove_tree(path: str) -> None:
    """Unlike `shutil.rmtree`, this gets through folders that were made read-only, as Go's module cache is."""
    with suppress(OSError):
        os.chmod(path, 0o700)
        for entry in list(os.scandir(path)):
            if entry.is_dir(follow_symlinks=False):
                remove_tree(entry.path)
            else:
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)
        os.rmdir(path)
