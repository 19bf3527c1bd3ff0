"""MATLAB files: version 7.3 is HDF5 and streams through h5py; older ones go through scipy."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from firmware_bridge.recordings.contents import BLOCK_SAMPLES, Contents, Values
from firmware_bridge.recordings.formats import require_loadable
from firmware_bridge.recordings.formats.variables import Variable, describe_variables


def describe(path: Path) -> Contents:
    with path.open("rb") as file:
        is_hdf5 = file.read(10) == b"MATLAB 7.3"
    return describe_variables(path, _hdf5_variables(path) if is_hdf5 else _classic_variables(path))


def _classic_variables(path: Path) -> list[Variable]:
    require_loadable(path, "Save it with -v7.3, which is read in blocks")
    changed_ns = path.stat().st_mtime_ns

    def series(name: str, index: int) -> Iterator[Values]:
        matrix = np.atleast_2d(_load(path.resolve(), changed_ns)[name])
        yield matrix[:, index] if matrix.shape[0] >= matrix.shape[1] else matrix[index]

    return [
        Variable(name, array.shape, array.dtype, functools.partial(series, name))
        for name, array in _load(path.resolve(), changed_ns).items()
    ]


@functools.lru_cache(maxsize=1)
def _load(path: Path, changed_ns: int) -> dict[str, Values]:
    """Only the latest file stays in memory, however many recordings are open."""
    from scipy.io import loadmat

    variables = loadmat(path, simplify_cells=True, appendmat=False)
    return dict(_leaves("", {k: v for k, v in variables.items() if not k.startswith("__")}))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Values]]:
    """The arrays inside structs and cell arrays."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, inner)
    else:
        yield name, np.asarray(value)


def _hdf5_variables(path: Path) -> list[Variable]:
    import h5py

    def series(name: str, index: int) -> Iterator[Values]:
        with h5py.File(path) as file:
            matrix = file[name]
            is_tall = matrix.shape[0] >= matrix.shape[1]
            for start in range(0, max(matrix.shape), BLOCK_SAMPLES):
                span = slice(start, start + BLOCK_SAMPLES)
                yield matrix[span, index] if is_tall else matrix[index, span]

    variables = []

    def visit(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or item.ndim != 2:
            return
        dotted, shape = name.replace("/", "."), tuple(size for size in item.shape if size != 1)
        if item.attrs.get("MATLAB_class") == b"char":
            text = np.array(["".join(map(chr, item[:80].flat))])
            variables.append(Variable(dotted, (), text.dtype, lambda _: iter([text])))
        else:
            variables.append(Variable(dotted, shape, item.dtype, functools.partial(series, name)))

    with h5py.File(path) as file:
        file.visititems(visit)
    return variables
