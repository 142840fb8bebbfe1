"""A camera that answers PTP operations as a Nikon D5000 does when it captures to its memory."""

import struct
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from drivers.camera.interface import Exposure
from drivers.emulators import ptp_datasets
from drivers.emulators.ptp_datasets import TEXT, UINT8, UINT16, UINT32, Property

OK, NOT_SUPPORTED, INVALID_HANDLE, UNKNOWN_PROPERTY = 0x2001, 0x2005, 0x2009, 0x200A
STORE_FULL, ACCESS_DENIED, BUSY, INVALID_VALUE, OUT_OF_FOCUS = 0x200C, 0x200F, 0x2019, 0x201C, 0xA002

BATTERY, QUALITY, F_NUMBER, FOCUS_MODE, PROGRAM, ISO = 0x5001, 0x5004, 0x5007, 0x500A, 0x500E, 0x500F
CLOCK, DRIVE_MODE, AUTO_ISO, SHUTTER = 0x5011, 0x5013, 0xD054, 0xD100
NOISE_REDUCTION, BRACKETING, RECORDING_MEDIA = 0xD06B, 0xD0C0, 0xD10B
LIVE_VIEW, LIVE_VIEW_BARRED = 0xD1A2, 0xD1A4
JPEG_FINE, RAW, RAW_AND_JPEG = 2, 4, 7
MANUAL, AF_S, APERTURE_PRIORITY = 1, 0x8010, 3

_MEMORY_HANDLE = 0xFFFF0001
_ADDED_IN_MEMORY, _CAPTURE_COMPLETE = 0xC101, 0xC102
_EMPTY_JPEG = b"\xff\xd8\xff\xd9"
_FRACTIONS = [4000, 3200, 2500, 2000, 1600, 1250, 1000, 800, 640, 500, 400, 320, 250, 200, 160, 125, 100, 80]
_FRACTIONS += [60, 50, 40, 30, 25, 20, 15, 13, 10, 8, 6, 5, 4, 3, 2]
_BULB = 0xFFFFFFFF
_SHUTTERS = (  # a numerator and a denominator, 16 bits each
    *(1 << 16 | denominator for denominator in _FRACTIONS),
    10 << 16 | 13,
    *(seconds << 16 | 1 for seconds in (1, 2, 4, 8, 15, 30)),
    _BULB,
)

Answer = tuple[int, bytes | None]


class EmulatedNikon:
    """Takes each frame from `frames`: a function of the exposure, or a file that is read at each shot.

    To stage a fault, change `properties`, add to `memory`, or replace `on_trigger`, which runs first
    at every trigger and may return a PTP error code.
    """

    def __init__(self, frames: Callable[[Exposure], bytes] | Path) -> None:
        self._frames = frames
        self.serial_number = "5000001"
        self.live_view_jpeg = _EMPTY_JPEG
        self.on_trigger: Callable[[], int | None] = lambda: None
        self.memory: list[bytes] = []
        self._events: list[tuple[int, int]] = []
        self.properties = {
            BATTERY: Property(UINT8, 100, range(101), writable=False),
            QUALITY: Property(UINT8, RAW, (0, 1, JPEG_FINE, RAW, 5, 6, RAW_AND_JPEG)),
            F_NUMBER: Property(UINT16, 180, (180, 200, 280, 400, 560, 800, 1100, 1600, 2200)),
            FOCUS_MODE: Property(UINT16, MANUAL, (MANUAL, AF_S, 0x8011, 0x8012), writable=False),
            PROGRAM: Property(UINT16, MANUAL, (MANUAL, 2, APERTURE_PRIORITY, 4), writable=False),
            ISO: Property(UINT16, 200, (100, 200, 400, 800, 1600, 3200, 6400)),
            CLOCK: Property(TEXT, "", writable=False),
            DRIVE_MODE: Property(UINT16, 1, (1, 2)),
            AUTO_ISO: Property(UINT8, 0, range(2)),
            NOISE_REDUCTION: Property(UINT8, 0, range(2)),
            BRACKETING: Property(UINT8, 0, range(2)),
            SHUTTER: Property(UINT32, 1 << 16 | 50, _SHUTTERS),
            RECORDING_MEDIA: Property(UINT8, 0, range(2)),
            LIVE_VIEW: Property(UINT8, 0, range(2), writable=False),
            LIVE_VIEW_BARRED: Property(UINT32, 0, writable=False),
        }
        self._operations: dict[int, Callable[[int, bytes], Answer]] = {
            0x1001: self._device_info,
            0x1002: _acknowledge,  # open a session
            0x1003: _acknowledge,  # close it
            0x1004: _empty_list,  # storages
            0x1007: _empty_list,  # objects
            0x1008: lambda handle, _: self._oldest(ptp_datasets.object_info),
            0x1009: lambda handle, _: self._oldest(lambda _: self.memory.pop(0)),
            0x100B: lambda handle, _: (INVALID_HANDLE, None),  # a picture leaves memory as it is read
            0x1014: lambda code, _: self._property(code, lambda found: found.description(code)),
            0x1015: lambda code, _: self._property(code, lambda found: found.pack(found.value)),
            0x1016: self._set_property,
            0x90C0: self._trigger,
            0x90C7: self._take_events,
            0x90C8: _acknowledge,  # ready?
            0x9201: lambda *_: self._live_view(1),
            0x9202: lambda *_: self._live_view(0),
            0x9203: lambda *_: (OK, bytes(128) + self.live_view_jpeg),
        }

    def exposure(self) -> Exposure:
        shutter, iso, f_number = (int(self.properties[code].value) for code in (SHUTTER, ISO, F_NUMBER))
        return Exposure((shutter >> 16) / (shutter & 0xFFFF), iso, f_number / 100)

    def press_shutter(self) -> None:
        """Take a picture into memory and announce it, as the button on the body does."""
        quality = int(self.properties[QUALITY].value)
        files = [_EMPTY_JPEG] if quality != RAW else []
        if quality >= RAW:
            frames = self._frames
            files.insert(0, frames.read_bytes() if isinstance(frames, Path) else frames(self.exposure()))
        self.memory += files
        self._events += [(_ADDED_IN_MEMORY, _MEMORY_HANDLE)] * len(files) + [(_CAPTURE_COMPLETE, 0)]

    def answer(self, operation: int, parameter: int, data: bytes) -> Answer:
        """Return the response code, and the data if the operation sends any."""
        if operation not in self._operations:
            return NOT_SUPPORTED, None
        return self._operations[operation](parameter, data)

    def _device_info(self, *_: object) -> Answer:
        names = ("Nikon Corporation", "D5000", "V1.00", self.serial_number)
        return OK, ptp_datasets.device_info(self._operations, self.properties, names)

    def _oldest(self, send: Callable[[bytes], bytes]) -> Answer:
        # Every picture in memory has the same handle, which is how a leftover passes for a new one.
        return (OK, send(self.memory[0])) if self.memory else (INVALID_HANDLE, None)

    def _property(self, code: int, send: Callable[[Property], bytes]) -> Answer:
        if code not in self.properties:
            return UNKNOWN_PROPERTY, None
        if code == CLOCK:
            self.properties[CLOCK].value = f"{datetime.now():%Y%m%dT%H%M%S}"
        return OK, send(self.properties[code])

    def _set_property(self, code: int, data: bytes) -> Answer:
        found, value = self.properties.get(code), int.from_bytes(data, "little")
        if found is None or not found.writable:
            return ACCESS_DENIED, None
        if value not in found.choices:
            return INVALID_VALUE, None
        found.value = value
        return OK, None

    def _trigger(self, *_: object) -> Answer:
        refusal = self.on_trigger()
        if refusal is None:
            self.press_shutter()
        return refusal or OK, None

    def _take_events(self, *_: object) -> Answer:
        events, self._events = self._events, []
        return OK, struct.pack("<H", len(events)) + b"".join(struct.pack("<HI", *event) for event in events)

    def _live_view(self, state: int) -> Answer:
        self.properties[LIVE_VIEW].value = state
        return OK, None


def _acknowledge(*_: object) -> Answer:
    return OK, None


def _empty_list(*_: object) -> Answer:
    return OK, ptp_datasets.array("I", ())
