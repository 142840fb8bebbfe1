"""Stands in for the Pico's `machine` module under MicroPython's unix port, wired as the manual says.

What the panel would see is appended to spi.log. A file named button-N holds pin N down for a while.
"""

import binascii
import os
import sys

_SELECT, _CLOCK, _DATA, _PIXELS, _RESET = 17, 18, 19, 20, 21
_BOUNCY_PRESS = (0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1)
_levels = {}


def _log(line):
    with open("spi.log", "a") as log:
        log.write(line + "\n")


def unique_id():
    return b"\xe6\x61\x38\x52\x83\x4a\x2b\x2c"


def reset():
    sys.exit()


class Pin:
    IN, OUT, PULL_UP = 0, 1, 2

    def __init__(self, number, mode=None, pull=None, value=None):
        self.number, self._pulled_up, self._press = number, pull == Pin.PULL_UP, []
        if mode == Pin.OUT:
            self.value(value)

    def value(self, level=None):
        if level is None:
            return self._read_button()
        _levels[self.number] = int(level)
        if self.number == _RESET and not level:
            _log("reset")
        return None

    def _read_button(self):
        name = f"button-{self.number}"
        if self._press:
            if len(self._press) == 1:
                os.remove(name)
            return self._press.pop(0)
        if name in os.listdir():
            self._press = list(_BOUNCY_PRESS)
        return int(self._pulled_up)


class SPI:
    def __init__(self, bus, baudrate, *, polarity, phase, sck, mosi, miso):
        assert (bus, polarity, phase, sck.number, mosi.number) == (0, 0, 0, _CLOCK, _DATA)
        assert baudrate <= 8_000_000

    def write(self, content):
        if _levels[_RESET] and not _levels[_SELECT]:
            _log(("pixels " if _levels[_PIXELS] else "commands ") + binascii.hexlify(content).decode())
