"""One module for each file format, each with `describe(path) -> Contents`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from firmware_bridge.errors import InputError
from firmware_bridge.recordings.contents import Contents

MAX_UNSTREAMED_BYTES = 500_000_000

_MODULES = {
    ".wav": "audio",
    ".wave": "audio",
    ".w64": "audio",
    ".rf64": "audio",
    ".flac": "audio",
    ".npy": "npy",
    ".npz": "npy",
    ".mat": "matlab",
    ".tdms": "tdms",
    ".uff": "uff",
    ".unv": "uff",
    ".uff58": "uff",
}


def is_text(path: Path) -> bool:
    """Loggers give text any ending, or none."""
    return path.suffix.lower() not in _MODULES


def describe(path: Path) -> Contents:
    """A format's library is imported only when a file needs it."""
    with reading(path):
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty. Leave it out, or copy it again.")
        module = import_module(f"{__name__}.{_MODULES.get(path.suffix.lower(), 'text')}")
        contents: Contents = module.describe(path)
    return contents


def require_loadable(path: Path, mend: str) -> None:
    """For the formats whose library takes a file in whole."""
    if path.stat().st_size > MAX_UNSTREAMED_BYTES:
        raise InputError(
            f"{path} is over {MAX_UNSTREAMED_BYTES // 10**6} MB, the limit for its format. {mend}."
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a library's failure into a message. On a damaged file they raise every kind."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"reading {path} needs the package {error.name}. "
            "Install it with: pip install 'bearingwatch[trainer]'"
        ) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} is damaged, cut short or not what its ending says "
            f"({cause}). Copy or export it again."
        ) from error
