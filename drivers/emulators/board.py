"""The Pico and its cable: the firmware's own code under CPython, with no threads and no waiting."""

import errno
from collections.abc import Callable

import serial

from drivers.emulators.uc1610 import EmulatedUc1610
from drivers.lcd.interface import Mounting
from drivers.lcd.link import REPLY_TIMEOUT_S, BoardLink, Candidate
from drivers.lcd.serial_lcd import SerialLcd
from firmware_protocol.firmware import Firmware
from firmware_protocol.store import Flash

_INTERRUPT, _SOFT_REBOOT = b"\x03", b"\x04"


class MemoryFlash(Flash):
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def names(self) -> list[str]:
        return list(self.files)

    def read(self, name: str) -> bytes:
        return self.files[name]

    def write(self, name: str, content: bytes) -> None:
        self.files[name] = content

    def rename(self, old: str, new: str) -> None:
        self.files[new] = self.files.pop(old)

    def remove(self, name: str) -> None:
        del self.files[name]


class EmulatedBoard:
    """A board that is plugged in. Replace `to_board` or `to_host` to spoil the bytes on the cable."""

    def __init__(self, identity: str = "emulated") -> None:
        self.identity = identity
        self.controller = EmulatedUc1610()
        self.flash = MemoryFlash()
        self.to_board: Callable[[bytes], bytes] = bytes
        self.to_host: Callable[[bytes], bytes] = bytes
        self._firmware: Firmware | None = None
        self._connection: object | None = None
        self.plug()

    def open_lcd(self, mounting: Mounting = Mounting()) -> SerialLcd:  # noqa: B008
        """Return the real driver, talking to this board through pyserial."""
        return SerialLcd(BoardLink(self.candidates, reconnect_s=0), mounting)

    def candidates(self, identity: str | None) -> list[Candidate]:
        return [Candidate(_Port(self), known=True)] if self._connection else []

    def unplug(self) -> None:
        """Pull the cable, which also powers the panel."""
        self._firmware = self._connection = None
        self.controller.reset()

    def plug(self) -> None:
        if self._connection is None:
            self._connection = object()
            self._boot()

    def reset(self) -> None:
        """Restart the board. As on a Pico, the open port dies and a new one appears."""
        self.unplug()
        self.plug()

    def press_button(self, direction: int = 1) -> None:
        """Press "next" (1) or "previous" (-1)."""
        if self._firmware is not None:
            self._firmware.step(direction)

    def _boot(self) -> None:
        self._firmware = Firmware(self.controller, self.flash, self.identity)

    def _answer(self, sent: bytes) -> bytes:
        received = self.to_board(sent)
        if _INTERRUPT in received:
            self._firmware = None
        if self._firmware is not None:
            return self.to_host(self._firmware.receive(received))
        if _SOFT_REBOOT in received and self._connection:
            self._boot()
        return self.to_host(received)  # MicroPython's prompt echoes


class _Port(serial.SerialBase):
    """A read that would time out returns short at once."""

    def __init__(self, board: EmulatedBoard) -> None:
        super().__init__(timeout=REPLY_TIMEOUT_S)
        self.port = "the emulated port"
        self._board = board
        self._connection = board._connection
        self._unread = b""

    def open(self) -> None:
        self.is_open = True

    def close(self) -> None:
        self.is_open = False

    @property
    def in_waiting(self) -> int:
        self._require_cable()
        return len(self._unread)

    def reset_input_buffer(self) -> None:
        self._require_cable()
        self._unread = b""

    def read(self, size: int = 1) -> bytes:
        self._require_cable()
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken

    def write(self, data: bytes) -> int:
        self._require_cable()
        self._unread += self._board._answer(bytes(data))
        return len(data)

    def _require_cable(self) -> None:
        if not self.is_open:
            raise serial.PortNotOpenError
        if self._connection is not self._board._connection:
            raise serial.SerialException(errno.EIO, "device disconnected")
