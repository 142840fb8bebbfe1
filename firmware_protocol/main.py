# aperture-rig firmware
"""The Raspberry Pi Pico's pins and main loop. Installed on the board as main.py; MicroPython only."""

import binascii
import select
import sys
import time

import machine

from firmware_protocol.firmware import Firmware
from firmware_protocol.store import Flash
from firmware_protocol.uc1610 import RESET_LOW_MS, RESET_WAIT_MS, SPI_HZ, Bus

SELECT_PIN, CLOCK_PIN, DATA_PIN, PIXELS_PIN, RESET_PIN = 17, 18, 19, 20, 21
UNUSED_INPUT_PIN = 16  # SPI0 claims a data input, though the panel sends nothing
PREVIOUS_PIN, NEXT_PIN = 14, 15
_IDLE_MS = 10
_STEADY_LOOKS = 3  # 30 ms: longer than a contact bounces
_CHUNK_BYTES = 256


class PicoBus(Bus):
    def __init__(self) -> None:
        pin = machine.Pin
        self._select = pin(SELECT_PIN, pin.OUT, value=1)
        self._pixels = pin(PIXELS_PIN, pin.OUT, value=0)
        self._reset = pin(RESET_PIN, pin.OUT, value=1)
        self._spi = machine.SPI(
            0, SPI_HZ, polarity=0, phase=0, sck=pin(CLOCK_PIN), mosi=pin(DATA_PIN), miso=pin(UNUSED_INPUT_PIN)
        )

    def reset(self) -> None:
        self._reset.value(0)
        time.sleep(RESET_LOW_MS / 1000)
        self._reset.value(1)
        time.sleep(RESET_WAIT_MS / 1000)

    def write(self, content: bytes, pixels: bool) -> None:
        self._pixels.value(pixels)
        self._select.value(0)
        self._spi.write(content)
        self._select.value(1)


class Button:
    """A switch from a pin to ground."""

    def __init__(self, number: int) -> None:
        self._pin = machine.Pin(number, machine.Pin.IN, machine.Pin.PULL_UP)
        self._looks_down = 0

    def just_pressed(self) -> bool:
        self._looks_down = 0 if self._pin.value() else min(self._looks_down + 1, _STEADY_LOOKS + 1)
        return self._looks_down == _STEADY_LOOKS


def run() -> None:
    firmware = Firmware(PicoBus(), Flash("masks"), binascii.hexlify(machine.unique_id()).decode())
    buttons = ((Button(PREVIOUS_PIN), -1), (Button(NEXT_PIN), 1))
    usb = select.poll()
    usb.register(sys.stdin, select.POLLIN)
    while True:
        received = bytearray()
        # read(n) would wait for all n bytes, and the text streams would change line ends.
        while len(received) < _CHUNK_BYTES and usb.poll(0 if received else _IDLE_MS):
            byte = sys.stdin.buffer.read(1)
            if not byte:
                return
            received.extend(byte)
        if received:
            sys.stdout.buffer.write(firmware.receive(bytes(received)))
            continue
        for button, direction in buttons:
            if button.just_pressed():
                firmware.step(direction)


if __name__ == "__main__":
    run()
