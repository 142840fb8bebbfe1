"""What the board does with requests and buttons, apart from its pins. Runs on MicroPython."""

import binascii
import os

from firmware_protocol import codec
from firmware_protocol.store import Flash, MaskStore, Refusal
from firmware_protocol.uc1610 import CONTRASTS, FRAME_BYTES, GREY_GAPS, UNDRIVEN_FRAME, Bus, Uc1610

PRODUCT = "aperture-lcd"
FIRMWARE_VERSION = "1.0"
_PLAIN_FRAMES = (UNDRIVEN_FRAME, b"\xff" * FRAME_BYTES)  # the buttons' first two stops


class Firmware:
    """One run of the board, from power-on or reset."""

    def __init__(self, bus: Bus, flash: Flash, identity: str) -> None:
        self._panel = Uc1610(bus)
        self._masks = MaskStore(flash)
        self._decoder = codec.Decoder()
        self._identity = identity
        self._boot = binascii.hexlify(os.urandom(4)).decode()
        self._changes = 0
        self._source = "reset"
        self._stop = 0

    def receive(self, received: bytes) -> bytes:
        """Carry out the requests that these bytes complete, and return the replies."""
        replies = b""
        for request in self._decoder.feed(received):
            if request.words[0] not in ("ok", "error"):  # an echoing line must not start a dialogue
                replies += codec.encode(request.sequence, self._reply(request))
        return replies

    def step(self, direction: int) -> None:
        """Show the next (1) or previous (-1) of: all undriven, all driven, the stored masks by name."""
        names = self._masks.names()
        self._stop = (self._stop + direction) % (len(_PLAIN_FRAMES) + len(names))
        if self._stop < len(_PLAIN_FRAMES):
            frame = _PLAIN_FRAMES[self._stop]
        else:
            try:
                frame, contrast, grey_gap = self._masks.load(names[self._stop - len(_PLAIN_FRAMES)])
                self._panel.set_levels(contrast, grey_gap)
            except (Refusal, OSError):
                frame = UNDRIVEN_FRAME  # keeping the last mask would pass it off as this one
        self._display(frame, "button")

    def _reply(self, request: codec.Message) -> list[str]:
        if request.version != codec.VERSION:
            return ["error", "version"]
        try:
            return ["ok"] + self._carry_out(request.words[0], request.words[1:])  # noqa: RUF005
        except Refusal as refusal:
            return ["error", refusal.args[0]]
        except ValueError:
            return ["error", "argument"]
        except OSError:
            return ["error", "flash"]

    def _carry_out(self, verb: str, arguments: list[str]) -> list[str]:
        panel = self._panel
        if verb not in _ARGUMENT_COUNTS:
            raise Refusal("unknown")
        if len(arguments) != _ARGUMENT_COUNTS[verb]:
            raise Refusal("argument")
        if verb in ("store", "recall", "read", "delete") and not codec.is_mask_name(arguments[0]):
            raise Refusal("argument")

        if verb == "identify":
            return [PRODUCT, FIRMWARE_VERSION, self._identity]
        if verb == "list":
            return self._masks.names()
        if verb == "read":
            return [codec.to_word(self._masks.load(arguments[0])[0])]

        if verb == "show":
            self._display(codec.from_word(arguments[0], FRAME_BYTES), "host")
        elif verb == "recall":
            self._display(self._masks.load(arguments[0])[0], "host")
        elif verb == "contrast":
            panel.set_levels(codec.to_number(arguments[0], CONTRASTS), panel.grey_gap)
        elif verb == "gap":
            panel.set_levels(panel.contrast, codec.to_number(arguments[0], GREY_GAPS))
        elif verb == "store":
            frame = codec.from_word(arguments[1], FRAME_BYTES)
            self._masks.save(arguments[0], frame, panel.contrast, panel.grey_gap)
        elif verb == "delete":
            self._masks.delete(arguments[0])
        return self._status()

    def _display(self, frame: bytes, source: str) -> None:
        self._panel.show(frame)
        self._changes += 1
        self._source = source

    def _status(self) -> list[str]:
        panel = self._panel
        state = (self._changes, self._source, codec.checksum(panel.frame), panel.contrast, panel.grey_gap)
        return [self._boot] + [str(value) for value in state]


_ARGUMENT_COUNTS = {
    "identify": 0,
    "status": 0,
    "show": 1,
    "contrast": 1,
    "gap": 1,
    "store": 2,
    "list": 0,
    "recall": 1,
    "read": 1,
    "delete": 1,
}
