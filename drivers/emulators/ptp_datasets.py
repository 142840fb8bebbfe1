"""The byte layouts of PTP (ISO 15740) that the emulated camera sends."""

import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass

UINT8, UINT16, UINT32, TEXT = 0x02, 0x04, 0x06, 0xFFFF
JPEG_FORMAT, UNDEFINED_FORMAT = 0x3801, 0x3000
_FORMATS = {UINT8: "<B", UINT16: "<H", UINT32: "<I"}


def text(value: str) -> bytes:
    return bytes([len(value) + 1]) + (value + "\0").encode("utf-16-le") if value else b"\0"


def array(kind: str, values: Collection[int]) -> bytes:
    return struct.pack(f"<I{len(values)}{kind}", len(values), *values)


@dataclass
class Property:
    """One device property. With no `choices` it takes any value."""

    kind: int
    value: int | str
    choices: Sequence[int] = ()
    writable: bool = True

    def pack(self, value: int | str) -> bytes:
        return text(value) if isinstance(value, str) else struct.pack(_FORMATS[self.kind], value)

    def description(self, code: int) -> bytes:
        head = struct.pack("<HHB", code, self.kind, self.writable) + 2 * self.pack(self.value)
        if isinstance(self.choices, range):
            limits = (self.choices.start, self.choices[-1], self.choices.step)
            return head + b"\x01" + b"".join(map(self.pack, limits))
        if self.choices:
            return head + struct.pack("<BH", 2, len(self.choices)) + b"".join(map(self.pack, self.choices))
        return head + b"\0"


def device_info(operations: Collection[int], properties: Collection[int], names: Sequence[str]) -> bytes:
    """`names` are the maker, the model, the firmware version and the serial number."""
    nikon_extension = struct.pack("<HIH", 100, 0x0A, 100) + text("microsoft.com: 1.0") + b"\0\0"
    events = (0x4002, 0x4006, 0x400D, 0xC101, 0xC102)
    formats = (JPEG_FORMAT, UNDEFINED_FORMAT)
    lists = (operations, events, properties, formats, formats)
    return nikon_extension + b"".join(array("H", codes) for codes in lists) + b"".join(map(text, names))


def object_info(content: bytes) -> bytes:
    """Describe a picture in the camera's memory, which has no storage and no parent folder."""
    is_jpeg = content.startswith(b"\xff\xd8")
    head = struct.pack(
        "<IHHIH", 0, JPEG_FORMAT if is_jpeg else UNDEFINED_FORMAT, 0, len(content), JPEG_FORMAT
    )
    return head + bytes(38) + text("DSC_0000.JPG" if is_jpeg else "DSC_0000.NEF") + 3 * text("")
