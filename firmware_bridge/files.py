"""Files that survive a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from firmware_bridge.errors import InputError

_OWN_OPENING = {".bundle": b"manifest.json", ".html": b"<!doctype html"}


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Afterwards `path` holds all of the new content, or else its old content."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def require_writable(path: Path, suffix: str) -> None:
    """Refuse, before long work starts, a result that cannot be saved or would destroy data.

    `suffix` is the result's usual one. A slip such as `--out *.wav` must not cost a recording.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / f'pump{suffix}'}.")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {path.parent}.")
    if not path.exists() or (path.is_file() and _is_replaceable(path, suffix)):
        return
    raise InputError(f"{path} exists and is not overwritten. Name a {suffix} file.")


def _is_replaceable(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        opening = file.read(64).lower()
    is_own_kind = suffix in _OWN_OPENING and _OWN_OPENING[suffix] in opening
    return path.suffix.lower() == suffix or not opening or is_own_kind
