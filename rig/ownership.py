"""One process at a time drives the real devices."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from rig.errors import RigError
from rig.folders import data_folder


@contextmanager
def exclusively(lock_file: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that the system drops if this process dies, or refuse at once."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(lock_file, thread_local=False).acquire(blocking=False)
    except filelock.Timeout:
        raise RigError(refusal) from None
    with held:
        yield


@contextmanager
def own_rig() -> Iterator[None]:
    refusal = "Another program is using the rig. Close its window or wait for its run to end."
    with exclusively(data_folder() / "rig.lock", refusal):
        yield
