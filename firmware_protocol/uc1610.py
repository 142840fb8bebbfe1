"""Commands for the UC1610 controller of the DOGXL160 panel. Runs on MicroPython."""

COLUMNS, ROWS = 160, 104
ROWS_PER_PAGE = 4
FRAME_BYTES = COLUMNS * ROWS // ROWS_PER_PAGE
UNDRIVEN_FRAME = bytes(FRAME_BYTES)
CONTRASTS, GREY_GAPS = 256, 4
START_CONTRAST, START_GREY_GAP = 95, 3
SPI_HZ = 2_000_000  # a quarter of the controller's limit, for the sake of loose jumper wires
RESET_LOW_MS, RESET_WAIT_MS = 1, 150

_SET_UP = (
    b"\xf1\x67"  # the last row in use is 103
    b"\xc0"  # no mirroring
    b"\x40\x50"  # no scrolling
    b"\x2b"  # panel load up to 38 nF
    b"\xeb"  # bias 1/12
    b"\x2f"  # internal pump
    b"\x89"  # the address wraps from each page to the next
    b"\xa4\xa6"  # show the RAM, not inverted
)
_HOME = b"\x00\x10\x60"
_DISPLAY_ON = b"\xaf"
_CONTRAST, _GREY_GAP = 0x81, 0xD0


class Bus:
    """The wires to the controller. The Pico, the FT232H and the emulator each provide them."""

    def reset(self) -> None:
        """Pulse the reset line, and wait until the controller listens."""
        raise NotImplementedError

    def write(self, content: bytes, pixels: bool) -> None:
        """Send one SPI transaction, with the command/data line high for `pixels`."""
        raise NotImplementedError


class Uc1610:
    """Resets the controller and blanks it. It cannot be read, so the attributes say what was sent."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.contrast = START_CONTRAST
        self.grey_gap = START_GREY_GAP
        bus.reset()
        self.show(UNDRIVEN_FRAME)

    def show(self, frame: bytes) -> None:
        # A controller that browned out cannot say so; setting it up for every frame brings it back.
        self._bus.write(_SET_UP + self._levels() + _HOME, False)
        self._bus.write(frame, True)
        self._bus.write(_DISPLAY_ON, False)
        self.frame = frame

    def set_levels(self, contrast: int, grey_gap: int) -> None:
        self.contrast, self.grey_gap = contrast, grey_gap
        self._bus.write(self._levels(), False)

    def _levels(self) -> bytes:
        return bytes((_CONTRAST, self.contrast, _GREY_GAP + self.grey_gap))
