"""Which page takes a file or folder that was opened, dropped or named on the command line."""

from pathlib import Path

from gui.desk import Desk
from rig.acquire.runner import is_complete
from rig.calibrate.psf_rail import RECORD_FILE as RAIL_FILE
from rig.errors import RigError
from rig.store.session import MANIFEST_FILE

_PAGES_BY_SUFFIX = {".toml": "capture", ".csv": "masks"}


def open_path(desk: Desk, path: Path) -> None:
    path = path.parent if path.name in (MANIFEST_FILE, RAIL_FILE) else path
    if not path.exists():
        raise RigError(f"{path} does not exist.")
    if path.is_file():
        desk.go(_PAGES_BY_SUFFIX.get(path.suffix.lower(), "light_field"), path)
    elif (path / MANIFEST_FILE).exists():
        show_session(desk, path)
    else:
        desk.go("calibrate" if (path / RAIL_FILE).exists() else "sessions", path)


def show_session(desk: Desk, folder: Path) -> None:
    """Open a session on the page of its last set, or among its shots if it is unfinished."""
    desk.open_session(folder)
    session = desk.session
    assert session
    count = session.manifest.set_count
    kind = session.shot_set(count).record.kind if count and is_complete(session) else ""
    desk.go({"light-field": "light_field", "coded": "depth"}.get(kind, "capture"))
