"""The exact bytes on the cable and on the SPI wires. A change here is a change of protocol."""

import re
import zlib
from pathlib import Path

import numpy as np
import pytest

from drivers.emulators.board import EmulatedBoard, MemoryFlash
from drivers.errors import DeviceError
from firmware_protocol import pixels
from firmware_protocol.firmware import Firmware
from firmware_protocol.uc1610 import Bus

TRANSCRIPT = """
> $1 1 identify *e7b70169
< $1 1 ok aperture-lcd 1.0 e6613852834a2b2c *2f2ef7e9
> $1 2 status *54f5e0f3
< $1 2 ok 5eed0001 0 reset 50d087bd 95 3 *8a85b6bd
> $1 3 show FRAME *4b4daf73
< $1 3 ok 5eed0001 1 host a4252dfe 95 3 *5be9e1f2
> $1 4 status *27ef9979
< $1 4 ok 5eed0001 1 host a4252dfe 95 3 *58a08c49
> $1 5 contrast 120 *838909a1
< $1 5 ok 5eed0001 1 host a4252dfe 120 3 *02a11731
> $1 6 status *0919b1ff
< $1 6 ok 5eed0001 1 host a4252dfe 120 3 *66416ccf
> $1 7 gap 1 *b91dc032
< $1 7 ok 5eed0001 1 host a4252dfe 120 1 *c107dad8
> $1 8 status *c1db6a6d
< $1 8 ok 5eed0001 1 host a4252dfe 120 1 *ed17489f
> $1 9 store corner FRAME *5c6df044
< $1 9 ok 5eed0001 1 host a4252dfe 120 1 *78679c0a
> $1 10 read corner *51328dc2
< $1 10 ok FRAME *2bd0d641
> $1 11 read corner *cc3d6cb4
< $1 11 ok FRAME *a353d06d
> $1 12 recall corner *089e7561
< $1 12 ok 5eed0001 2 host a4252dfe 120 1 *8df02bb7
> $1 13 list *0d6c823f
< $1 13 ok corner *24ef9642
> $1 14 delete corner *9fe8f0eb
< $1 14 ok 5eed0001 2 host a4252dfe 120 1 *4430dc4b
> $1 15 read corner *d591e3af
< $1 15 error missing *02cd2289
"""
FRAME = "5A" + "A" * 5545 + "="  # the byte E4, then zeros


def marked_corner():
    mask = np.zeros((104, 160), np.uint8)
    mask[:4, 0] = 0, 1, 2, 3
    return mask


@pytest.fixture
def fixed_sequence_and_boot(monkeypatch):
    monkeypatch.setattr("os.urandom", {2: bytes(2), 4: bytes.fromhex("5eed0001")}.get)


def converse():
    board, lines = EmulatedBoard("e6613852834a2b2c"), []
    board.to_board = lambda data: lines.append(b"> " + data) or data
    board.to_host = lambda data: lines.append(b"< " + data) or data
    lcd = board.open_lcd()
    lcd.show(marked_corner())
    lcd.set_contrast(120)
    lcd.set_grey_gap(1)
    lcd.store_mask("corner", marked_corner())
    lcd.show_stored("corner")
    lcd.delete_mask("corner")
    with pytest.raises(DeviceError):
        lcd.read_mask("corner")
    return b"".join(lines).decode()


def test_driver_and_firmware_say_exactly_this(fixed_sequence_and_boot):
    assert converse() == TRANSCRIPT.lstrip().replace("FRAME", FRAME)


def test_the_checksums_are_zlibs():
    for body, checksum in re.findall(r"\$(.*)\*(.*)", TRANSCRIPT.replace("FRAME", FRAME)):
        assert int(checksum, 16) == zlib.crc32(body.encode())
    assert f" {zlib.crc32(bytes([0xE4]) + bytes(4159)):08x} " in TRANSCRIPT


def test_the_manual_quotes_the_transcript():
    quoted = re.findall(r"^[<>] \$.*", (Path(__file__).parents[2] / "docs/protocol.md").read_text(), re.M)
    assert quoted
    assert set(quoted) <= set(TRANSCRIPT.splitlines())


def test_the_start_up_bytes():
    seen = []

    class Recorder(Bus):
        def reset(self):
            seen.append("reset")

        def write(self, content, pixels):
            seen.append(len(content) if pixels else content.hex(" "))

    Firmware(Recorder(), MemoryFlash(), "aa")
    assert seen == ["reset", "f1 67 c0 40 50 2b eb 2f 89 a4 a6 81 5f d3 00 10 60", 4160, "af"]


@pytest.mark.parametrize(("x", "y"), [(0, 0), (159, 0), (7, 1), (80, 54), (159, 103)])
def test_where_a_pixel_is_packed(x, y):
    levels, expected = np.zeros((104, 160), np.uint8), bytearray(4160)
    levels[y, x], expected[160 * (y // 4) + x] = 2, 2 << 2 * (y % 4)
    assert pixels.pack(levels) == expected
    assert np.array_equal(pixels.unpack(bytes(expected)), levels)
