"""Devices for the driver tests: real libraries and real firmware over emulated hardware."""

import io
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tifffile

from drivers.camera import folder, gphoto
from drivers.emulators.nikon import EmulatedNikon
from drivers.emulators.ptpip import PtpIpResponder
from drivers.emulators.uc1610 import EmulatedUc1610
from drivers.lcd.flashing import BOARD_MODULES, SOURCE_FOLDER
from drivers.lcd.interface import PANEL_SHAPE

BRISK = gphoto.Patience(late_file_s=0, quiet_s=0.01)
BRISK_FOLDER = folder.Patience(still_s=0.02, poll_s=0.005)
MICROPYTHON_IDENTITY = "e6613852834a2b2c"


def random_mask(seed, shape=PANEL_SHAPE):
    return np.random.default_rng(seed).integers(0, 4, shape, np.uint8)


def dng(number, taken=None, shutter_s=None):
    """Return a small RAW file whose every pixel holds `number`."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    if taken:
        tags.append((36867, "s", 0, f"{taken:%Y:%m:%d %H:%M:%S}"))
    if shutter_s:
        tags.append((33434, "2I", 1, Fraction(shutter_s).limit_denominator(10_000).as_integer_ratio()))
    file = io.BytesIO()
    tifffile.imwrite(file, np.full((64, 64), number, np.uint16), photometric="cfa", extratags=tags)
    return file.getvalue()


def number_in(captured):
    return int(tifffile.imread(io.BytesIO(captured.content))[0, 0])


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Scene:
    """Each frame taken of it holds the next number."""

    def __init__(self, stamped=True):
        self.frames_taken, self._stamped = 0, stamped

    def frame(self, exposure=None):
        self.frames_taken += 1
        return dng(self.frames_taken, self._stamped and datetime.now(), exposure and exposure.shutter_s)


@contextmanager
def emulated_d5000(frames):
    pytest.importorskip("gphoto2")
    with PtpIpResponder(EmulatedNikon(frames)) as responder:
        yield responder


def tethered(state_folder, port=None):
    pytest.importorskip("gphoto2")
    return closing(gphoto.GphotoCamera(state_folder, port=port, patience=BRISK))


def attach_virtual_camera(folder, monkeypatch):
    """Plug in libgphoto2's own D750. Return the file that it serves, which must keep its size."""
    pytest.importorskip("gphoto2")
    picture = folder / "virtual" / "FRAME.JPG"
    picture.parent.mkdir()
    picture.write_bytes(dng(0))
    monkeypatch.setenv("VCAMERADIR", str(picture.parent))
    return picture


def micropython():
    program = os.environ.get("RIG_MICROPYTHON") or shutil.which("micropython")
    if program is None or sys.platform == "win32":
        pytest.skip("MicroPython's unix port is not on the PATH, and RIG_MICROPYTHON does not name it")
    return program


@contextmanager
def pseudo_terminal():
    """Yield the board's end as a descriptor, and the name of the serial port at the other."""
    tty = pytest.importorskip("tty", exc_type=ImportError)
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    try:
        yield board_end, os.ttyname(host_end)
    finally:
        os.close(host_end)
        os.close(board_end)


class MicroPythonBoard:
    """Real MicroPython on a pty, with a folder for its flash and no more heap than a Pico."""

    def __init__(self, flash_folder):
        self.folder = flash_folder
        self.port = None
        flash_folder.mkdir(exist_ok=True)

    def install(self):
        (self.folder / "firmware_protocol").mkdir()
        for name in BOARD_MODULES:
            shutil.copy(SOURCE_FOLDER / name, self.folder / "firmware_protocol")
        shutil.copy(SOURCE_FOLDER / "main.py", self.folder)
        return self

    @contextmanager
    def running(self, script="main.py"):
        command = [micropython(), "-X", "heapsize=190k", *([script] if script else [])]
        environment = {"MICROPYPATH": f"{Path(__file__).with_name('micropython_stubs')}:{self.folder}"}
        with pseudo_terminal() as (end, self.port):
            process = subprocess.Popen(command, stdin=end, stdout=end, cwd=self.folder, env=environment)
            try:
                yield self
            finally:
                process.kill()
                process.wait()

    def press_button(self, pin):
        request = self.folder / f"button-{pin}"
        request.touch()
        wait_until(lambda: not request.exists())

    @property
    def controller(self):
        controller = EmulatedUc1610()
        for line in (self.folder / "spi.log").read_text().splitlines():
            kind, _, content = line.partition(" ")
            if kind == "reset":
                controller.reset()
            else:
                controller.write(bytes.fromhex(content), pixels=kind == "pixels")
        return controller


@contextmanager
def answering(answer):
    """Yield a real serial port. `answer(received, send)` runs on a thread at its far end."""

    def serve():
        while (received := os.read(end, 65536)) and not done.is_set():
            answer(received, lambda data: os.write(end, data))

    done = threading.Event()
    with pseudo_terminal() as (end, port):
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        try:
            yield port
        finally:
            done.set()
            with open(port, "wb", buffering=0) as host:
                host.write(b"\n")
            server.join()
