"""The UC1610 controller, known only by the bytes that reach its SPI pins."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.uc1610 import Bus

_PAGES, _COLUMNS, _ROWS = 26, 160, 104
_WITH_ARGUMENT = frozenset((0x81, 0xF1))
# Temperature slope, panel load, line rate, no operation and bias do not move a pixel.
_ANALOGUE = frozenset((*range(0x24, 0x2C), *range(0xA0, 0xA4), 0xE3, *range(0xE8, 0xEC)))


class EmulatedUc1610(Bus):
    """Raises ValueError on a command that it does not model, so that none passes unnoticed.

    It decodes RAM itself, sharing no code with the packing that it checks.
    """

    def __init__(self) -> None:
        self.on_change: Callable[[], None] | None = None
        self._ram = bytearray(b"\x1b\xe4" * (_PAGES * _COLUMNS // 2))  # RAM wakes up holding rubbish
        self._reset_registers()

    def drive(self) -> NDArray[np.uint8]:
        """Return the level that each dot of the glass is driven to, 0 to 3, in 104 rows of 160."""
        levels = np.zeros((_ROWS, _COLUMNS), np.uint8)
        if not (self._display_on and self._pump_on):
            return levels
        pages = np.frombuffer(self._ram, np.uint8).reshape(_PAGES, _COLUMNS)
        for row in range(4):
            levels[row::4] = (pages >> 2 * row) & 3
        if self._scroll:
            levels = np.roll(levels, -self._scroll, axis=0)
        if self._inverse:
            levels = 3 - levels
        if self._all_driven:
            levels[:] = 3
        levels[self._last_row + 1 :] = 0
        return levels[::-1] if self._mirror_y else levels

    def reset(self) -> None:
        self._reset_registers()
        self._changed()

    def write(self, content: bytes, pixels: bool) -> None:
        if pixels:
            self._write_ram(content)
        else:
            for byte in content:
                self._command(byte)
        self._changed()

    def _changed(self) -> None:
        if self.on_change is not None:
            self.on_change()

    def _reset_registers(self) -> None:
        self.contrast = 0  # the true reset value is not known, so a driver must not rely on it
        self.grey_gap = 0
        self._page = self._column = self._scroll = 0
        self._last_row = 127
        self._pump_on = True
        self._display_on = self._inverse = self._all_driven = False
        self._wrap = self._mirror_x = self._mirror_y = False
        self._awaiting: int | None = None

    def _write_ram(self, content: bytes) -> None:
        while content and self._page < _PAGES and self._column < _COLUMNS:
            run, content = content[: _COLUMNS - self._column], content[_COLUMNS - self._column :]
            # Mirroring in x acts as data is written, which is why a frame must be sent again after it.
            column = _COLUMNS - self._column - len(run) if self._mirror_x else self._column
            start = self._page * _COLUMNS + column
            self._ram[start : start + len(run)] = run[::-1] if self._mirror_x else run
            self._column += len(run)
            if self._column == _COLUMNS and self._wrap:
                self._page, self._column = self._page + 1, 0

    def _command(self, byte: int) -> None:
        opcode, self._awaiting = self._awaiting, None
        if opcode == 0x81:
            self.contrast = byte
        elif opcode == 0xF1:
            self._last_row = byte
        elif byte in _WITH_ARGUMENT:
            self._awaiting = byte
        elif byte < 0x10:
            self._column = self._column & 0xF0 | byte
        elif byte < 0x20:
            self._column = self._column & 0x0F | (byte & 0x0F) << 4
        elif 0x2C <= byte <= 0x2F:
            self._pump_on = byte != 0x2C
        elif 0x40 <= byte <= 0x4F:
            self._scroll = self._scroll & 0x70 | byte & 0x0F
        elif 0x50 <= byte <= 0x57:
            self._scroll = self._scroll & 0x0F | (byte & 7) << 4
        elif 0x60 <= byte <= 0x7F:
            self._page = byte - 0x60
        elif byte in (0x88, 0x89):
            self._wrap = byte == 0x89
        elif byte in (0xA4, 0xA5):
            self._all_driven = byte == 0xA5
        elif byte in (0xA6, 0xA7):
            self._inverse = byte == 0xA7
        elif byte in (0xAE, 0xAF):
            self._display_on = byte == 0xAF
        elif 0xC0 <= byte <= 0xC7:
            self._mirror_x, self._mirror_y = bool(byte & 2), bool(byte & 4)
        elif 0xD0 <= byte <= 0xD3:
            self.grey_gap = byte - 0xD0
        elif byte == 0xE2:
            self._reset_registers()
        elif byte not in _ANALOGUE:
            raise ValueError(f"The UC1610 emulator does not model command {byte:02X}.")
