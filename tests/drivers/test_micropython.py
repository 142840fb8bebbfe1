"""The files that go on the Pico, under real MicroPython."""

from contextlib import closing

import numpy as np
import pytest
import serial

from drivers.errors import DeviceError
from drivers.lcd.flashing import flash
from drivers.lcd.interface import Mounting
from drivers.lcd.serial_lcd import open_serial_lcd
from firmware_protocol import codec
from tests.drivers.benches import MICROPYTHON_IDENTITY, MicroPythonBoard, random_mask, wait_until

PREVIOUS_PIN, NEXT_PIN = 14, 15


def connect(board):
    return closing(open_serial_lcd(Mounting(), board.port))


def test_mpremote_installs_firmware_that_runs(tmp_path):
    board = MicroPythonBoard(tmp_path)
    (tmp_path / "main.py").write_text("print('a thermostat')\n")
    with board.running(script=None):
        with pytest.raises(DeviceError, match="holds another program"):
            flash(board.port)
        assert "thermostat" in (tmp_path / "main.py").read_text()
        flash(board.port, replace=True)
    with board.running(), connect(board) as lcd:
        assert lcd.identity == MICROPYTHON_IDENTITY
        lcd.store_mask("kept", random_mask(0))
    with board.running(script=None):
        flash(board.port)
    with board.running(), connect(board) as lcd:
        assert np.array_equal(lcd.read_mask("kept"), random_mask(0))


def test_bouncing_buttons_step_through_the_masks_with_no_computer(tmp_path):
    board = MicroPythonBoard(tmp_path).install()
    with board.running(), connect(board) as lcd:
        lcd.set_contrast(140)
        lcd.store_mask("b", random_mask(2))
        lcd.store_mask("a", random_mask(1))
    with board.running():
        for pin, expected in [(NEXT_PIN, 3), (NEXT_PIN, random_mask(1)), (NEXT_PIN, random_mask(2))]:
            board.press_button(pin)
            assert (board.controller.drive() == expected).all()
        board.press_button(PREVIOUS_PIN)
        assert np.array_equal(board.controller.drive(), random_mask(1))
        assert board.controller.contrast == 140


def test_no_input_stops_the_board_or_exhausts_its_heap(tmp_path):
    random = np.random.default_rng(0)
    words = [
        "show",
        "contrast",
        "gap",
        "store",
        "read",
        "recall",
        "delete",
        "a",
        "..",
        "-1",
        "300",
        "é",
        "A===",
    ]
    words += ["9" * 400, codec.to_word(bytes(4159)), codec.to_word(bytes(4160))[:-3]]
    requests = [codec.encode(1, list(random.choice(words, random.integers(1, 4)))) for _ in range(150)]
    not_text = b"1 1 store \xff\xfe \xc3 "
    requests.append(b"$" + not_text + b"*" + codec.checksum(not_text).encode() + b"\n")
    requests.append(codec.encode(1, ["show", *"a" * 2900]))
    with MicroPythonBoard(tmp_path).install().running() as board:
        wait_until((tmp_path / "spi.log").exists)
        with serial.Serial(board.port, write_timeout=30) as port:
            for junk in (random.bytes(20_000), b"$" + b"A" * 20_000, b"\n" * 1000, *requests):
                port.write(junk)
                port.read_all()
        with connect(board) as lcd:
            assert lcd.status().changes == 0
            for seed in range(10):
                lcd.show(random_mask(seed))
            assert np.array_equal(board.controller.drive(), random_mask(9))
            assert not list((tmp_path / "masks").iterdir())
