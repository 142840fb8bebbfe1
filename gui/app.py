"""`rig-gui [--sim] [SESSION]`."""

import argparse
import gc
import importlib
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rig.progress import Progress

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from gui.window import Window

_LIBRARY = (
    "rig.acquire.runner",
    "rig.acquire.live",
    "rig.acquire.status",
    "rig.calibrate.psf_rail",
    "rig.masks.appraisal",
    "rig.processing.viewing",
    "rig.processing.looks",
    "rig.processing.depth_edits",
    "rig.processing.export",
    "rig.processing.importing",
)
_SWEEP_MS, _LONGEST_WITHOUT_FULL_SWEEP_S = 200, 900


def main() -> None:
    parser = argparse.ArgumentParser("rig-gui", description="The window of the programmable-aperture camera.")
    parser.add_argument("--sim", action="store_true", help="use the simulated rig")
    parser.add_argument("session", nargs="?", type=Path, metavar="SESSION", help="a session to open")
    options = parser.parse_args()
    application, window = launch(options.sim, options.session)
    sys.excepthook = lambda kind, error, trace: window.desk.refuse(error)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: window.close())
    sys.exit(application.exec())


def launch(simulated: bool, session: Path | None) -> tuple["QApplication", "Window"]:
    """Put the window up, and leave the rest of the library to load behind it."""
    # pyqtgraph makes Qt objects as it loads, so it cannot load on a worker, and later it would stall a run.
    import pyqtgraph  # noqa: F401
    from PySide6.QtWidgets import QApplication

    from gui.window import PAGES, TITLE, Window

    application = QApplication(["rig-gui"])
    application.setApplicationName(TITLE)
    application.setStyle("Fusion")
    window = Window()
    window.show()
    _keep_responsive(window)
    desk = window.desk

    def settle_in() -> None:
        if session is None and window.page_actions["rig"].isChecked():
            last = desk.recall("page")
            window.go(last if last in PAGES and last != "rig" else "capture")
        window.show_simulator(simulated and desk.recall("simulator_shown") == "yes")

    def loaded(_: object) -> None:
        gc.freeze()
        if session:
            window.open_path(session)
        if simulated:
            desk.station.simulate(settle_in)
        else:
            window.page("rig").examine(settle_in)

    def load(progress: Progress) -> None:
        for module in progress.track(_LIBRARY, "Loading the library"):
            importlib.import_module(module)

    desk.jobs.start("devices", "Starting", load, loaded)
    return application, window


def _keep_responsive(window: "Window") -> None:
    """Keep workers from holding up the window's thread."""
    from PySide6.QtCore import QTimer

    # The window takes Python's lock many times for one repaint, and each time waits this long for it.
    sys.setswitchinterval(0.0002)
    # A collection halts every thread, and on a worker it could destroy widgets. So it is done here, and a
    # full one, which is slow once Numba has compiled, waits for a quiet moment.
    gc.disable()
    fully_swept_s = time.monotonic()

    def sweep() -> None:
        nonlocal fully_swept_s
        waited_s = time.monotonic() - fully_swept_s
        if waited_s > (_LONGEST_WITHOUT_FULL_SWEEP_S if window.desk.jobs.running else 60):
            fully_swept_s = time.monotonic()
            gc.collect()
        else:
            gc.collect(1)

    timer = QTimer(window, interval=_SWEEP_MS)
    timer.timeout.connect(sweep)
    timer.start()
