"""NumPy's NPY files, for arrays that may be larger than memory."""

from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from rig.files.containers import refusing_damage
from rig.progress import UNWATCHED, Progress

_mapped: WeakValueDictionary[tuple[object, ...], np.ndarray] = WeakValueDictionary()


def map_array(path: Path) -> np.ndarray:
    """Map a file read-only, which neither allocates nor unpickles. Those who hold it share one map."""
    with refusing_damage(str(path)):
        stat = path.stat()
        key = path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns
        if (array := _mapped.get(key)) is None:
            array = _mapped[key] = np.lib.format.open_memmap(path, mode="r")
        return np.asarray(array)


def save_views(path: Path, array: np.ndarray, progress: Progress = UNWATCHED) -> None:
    """Write a [row, col, ...] array a view at a time, so that it can be cancelled."""
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for place in progress.track(list(np.ndindex(array.shape[:2])), "Writing views"):
            file.write(np.ascontiguousarray(array[place]).data)
