"""The child process that makes every libgphoto2 call. `gphoto_process` starts it and watches it.

Standard input is a socket. A request is one line of JSON. A reply is one line of JSON, followed by
the content of any files that it lists.
"""

import ctypes
import json
import math
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gphoto2 as gp

_DRAIN_LIMIT_S = 2.0  # some bodies never stop reporting property changes
_GET_OLDEST_IN_MEMORY = "0x1009,0xffff0001"
_MOST_LEFTOVERS = 10
_CHOICE_WIDGETS = (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU)
_library = ctypes.CDLL(gp._widget.__file__)


class Worker:
    """Its public methods are the requests."""

    def __init__(self) -> None:
        self.files: list[tuple[str, bytes]] = []
        self.reasons: list[str] = []
        self._context = gp.Context()
        # The result code for "card full" and "out of focus" is the same; only this text tells them apart.
        self._callback = self._context.set_error_func(self._note_reason, None)
        self._camera: Any = None
        self._widgets_seen: set[str] = set()
        self._abilities = gp.CameraAbilitiesList()
        self._abilities.load()

    def detect(self) -> list[tuple[str, str, bool]]:
        """List the model and port of each camera on USB, and whether it can be triggered."""
        return [
            (model, port, bool(self._abilities_of(model).operations & gp.GP_OPERATION_CAPTURE_IMAGE))
            for model, port in gp.Camera.autodetect().items()
            if port.startswith("usb:")
        ]

    def connect(self, model: str, port: str) -> None:
        ports = gp.PortInfoList()
        ports.load()
        camera = gp.Camera()
        camera.set_abilities(self._abilities_of(model))
        camera.set_port_info(ports[ports.lookup_path(port)])
        camera.init(self._context)
        self._camera = camera

    def read(self, names: dict[str, list[str]]) -> dict[str, dict[str, Any]]:
        """Describe, for each setting, the first of its widgets that the camera has."""
        found = {}
        for setting, alternatives in names.items():
            widget = next(filter(lambda widget: widget is not None, map(self._widget, alternatives)), None)
            if widget is not None:
                found[setting] = {
                    "name": widget.get_name(),
                    "value": _value(widget),
                    "choices": list(widget.get_choices()) if widget.get_type() in _CHOICE_WIDGETS else [],
                    "readonly": bool(widget.get_readonly()),
                }
        return found

    def write(self, name: str, value: str | int) -> None:
        widget = self._camera.get_single_config(name, self._context)
        widget.set_value(value)
        self._camera.set_single_config(name, widget, self._context)

    def discard_pending(self, quiet_s: float) -> None:
        """Clear out pictures that nobody asked for. Those on the card stay there."""
        for path in self._listen(quiet_s):
            if _in_memory(path):
                self._download(path)
        self.files.clear()

    def empty_memory(self) -> None:
        """Read out pictures that a Nikon holds but no longer announces. libgphoto2 has no call for it."""
        with suppress(gp.GPhoto2Error):  # the first error says that none is left
            for _ in range(_MOST_LEFTOVERS):
                self.write("opcode", _GET_OLDEST_IN_MEMORY)

    def capture(self, listen_until_s: float, quiet_s: float) -> None:
        """Trigger, and fetch every file announced until `listen_until_s` after the trigger."""
        start = time.monotonic()
        self._download(self._camera.capture(gp.GP_CAPTURE_IMAGE, self._context))
        for path in self._listen(max(quiet_s, start + listen_until_s - time.monotonic())):
            self._download(path)

    def preview(self) -> None:
        file = gp.CameraFile()
        self._camera.capture_preview(file, self._context)
        self.files.append(("preview.jpg", bytes(file.get_data_and_size())))

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera is not None:
            with suppress(gp.GPhoto2Error):  # it raises once the link is lost
                camera.exit(self._context)

    def _abilities_of(self, model: str) -> Any:
        return self._abilities[self._abilities.lookup_model(model)]

    def _note_reason(self, context: object, text: bytes, data: object) -> None:
        self.reasons.append(text.decode(errors="replace"))

    def _widget(self, name: str) -> Any:
        try:
            widget = self._camera.get_single_config(name, self._context)
        except gp.GPhoto2Error as error:
            # Over a dead link libgphoto2 reports every widget as one that the camera does not have.
            if name in self._widgets_seen:
                raise gp.GPhoto2Error(gp.GP_ERROR_IO) from error
            if error.code not in (gp.GP_ERROR, gp.GP_ERROR_BAD_PARAMETERS, gp.GP_ERROR_NOT_SUPPORTED):
                raise
            return None
        self._widgets_seen.add(name)
        return widget

    def _listen(self, seconds: float) -> list[Any]:
        end = time.monotonic() + seconds
        added = []
        while time.monotonic() < end + _DRAIN_LIMIT_S:
            wait_ms = max(10, round(1000 * (end - time.monotonic())))
            kind, detail = self._camera.wait_for_event(wait_ms, self._context)
            if kind == gp.GP_EVENT_FILE_ADDED:
                added.append(detail)
            elif kind == gp.GP_EVENT_TIMEOUT and time.monotonic() >= end:
                break
        return added

    def _download(self, path: Any) -> None:
        file = gp.CameraFile()
        self._camera.file_get(path.folder, path.name, gp.GP_FILE_TYPE_NORMAL, file, self._context)
        self.files.append((path.name, bytes(file.get_data_and_size())))
        if _in_memory(path):
            with suppress(gp.GPhoto2Error):  # failing to tidy up must not cost the picture
                self._camera.file_delete(path.folder, path.name, self._context)


def _in_memory(path: Any) -> bool:
    """Say whether a file bypassed the card. libgphoto2 names those itself."""
    return bool(path.name.startswith("capt"))


def _value(widget: Any) -> str:
    if widget.get_type() in (*_CHOICE_WIDGETS, gp.GP_WIDGET_TEXT):
        # get_value() crashes on the null that a widget holds when its value is none of its choices.
        text = ctypes.c_char_p()
        _library.gp_widget_get_value(ctypes.c_void_p(int(widget.this)), ctypes.byref(text))
        return (text.value or b"").decode(errors="replace")
    return str(widget.get_value())


def _use_private_settings(folder: Path) -> None:
    """Keep our capture target away from other programs that use libgphoto2, and theirs away from us."""
    os.environ["HOME"] = os.environ["XDG_CONFIG_HOME"] = str(folder)
    settings = folder / "gphoto" / "settings"
    if not settings.exists():
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text("ptp2=cachetime=0\n")  # a read-back must come from the camera


def main() -> None:
    _use_private_settings(Path(sys.argv[1]))
    worker = Worker()
    with socket.socket(fileno=0).makefile("rwb") as parent:
        for line in parent:
            name, arguments, deadline_s = json.loads(line)
            signal.alarm(math.ceil(deadline_s) + 5)  # frees the camera if we hang and the parent has died
            worker.files, worker.reasons = [], []
            try:
                reply = {"result": getattr(worker, name)(*arguments)}
            except gp.GPhoto2Error as error:
                reply = {"code": error.code, "reason": " ".join(worker.reasons) or error.string}
            reply["files"] = [(file, len(content)) for file, content in worker.files]
            parent.writelines([json.dumps(reply).encode() + b"\n", *(data for _, data in worker.files)])
            parent.flush()
            signal.alarm(0)
    signal.alarm(5)
    worker.close()


if __name__ == "__main__":
    main()
