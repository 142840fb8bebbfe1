"""Masks kept in the board's flash, whole or not at all after a power cut. Runs on MicroPython."""

import os

from firmware_protocol.codec import checksum, is_mask_name
from firmware_protocol.uc1610 import FRAME_BYTES

CAPACITY = 128  # a Pico's flash takes about 170, less the firmware and the scratch file
_SCRATCH = "scratch.tmp"  # no mask can have this name


class Refusal(Exception):
    """A request that the board turns down. Its one argument is the error word for the reply."""


class Flash:
    """One folder of the board's file system. Every method may raise OSError."""

    def __init__(self, folder: str) -> None:
        self._folder = folder + "/"
        if folder not in os.listdir():
            os.mkdir(folder)

    def names(self) -> list[str]:
        return os.listdir(self._folder)

    def read(self, name: str) -> bytes:
        with open(self._folder + name, "rb") as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        with open(self._folder + name, "wb") as file:
            file.write(content)

    def rename(self, old: str, new: str) -> None:
        os.rename(self._folder + old, self._folder + new)

    def remove(self, name: str) -> None:
        os.remove(self._folder + name)


class MaskStore:
    """Each mask keeps the contrast and grey gap it was stored under, for use without a computer."""

    def __init__(self, flash: Flash) -> None:
        self._flash = flash

    def names(self) -> list[str]:
        return sorted(name for name in self._flash.names() if is_mask_name(name))

    def save(self, name: str, frame: bytes, contrast: int, grey_gap: int) -> None:
        names = self.names()
        if name not in names and len(names) >= CAPACITY:
            raise Refusal("full")
        record = bytes((contrast, grey_gap)) + frame
        # A power cut can leave a newly written file empty, but a rename happens whole.
        self._flash.write(_SCRATCH, checksum(record).encode() + record)
        self._flash.rename(_SCRATCH, name)

    def load(self, name: str) -> tuple[bytes, int, int]:
        """Return the frame, the contrast and the grey gap."""
        if name not in self.names():
            raise Refusal("missing")
        content = self._flash.read(name)
        record = content[8:]
        if len(record) != 2 + FRAME_BYTES or content[:8] != checksum(record).encode():
            raise Refusal("damaged")
        return record[2:], record[0], record[1]

    def delete(self, name: str) -> None:
        if name in self.names():
            self._flash.remove(name)
