import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.emulators.board import EmulatedBoard, MemoryFlash
from drivers.emulators.uc1610 import EmulatedUc1610
from drivers.errors import DeviceError
from firmware_protocol import codec
from firmware_protocol.firmware import Firmware
from firmware_protocol.store import CAPACITY, MaskStore
from tests.drivers.benches import random_mask

VERBS = ["identify", "status", "show", "contrast", "gap", "store", "list", "recall", "read", "delete", "x"]
ARGUMENTS = st.sampled_from(["a", "3", "256", "-1", "../x", codec.to_word(bytes(4160)), "AAAA"]) | st.text()


def ask(firmware, *words):
    return [reply.words for reply in codec.Decoder().feed(firmware.receive(codec.encode(1, list(words))))]


def new_firmware():
    return Firmware(EmulatedUc1610(), MemoryFlash(), "aa")


def checksummed(body):
    return b"$" + body + b"*" + codec.checksum(body).encode() + b"\n"


@given(
    st.lists(st.binary() | st.binary().map(checksummed) | st.binary().map(lambda b: checksummed(b"1 1 " + b)))
)
def test_no_bytes_crash_the_board_or_change_the_mask(stream):
    firmware = new_firmware()
    before = ask(firmware, "status")
    for piece in stream:
        firmware.receive(piece)
    assert ask(firmware, "status") == before


@given(st.lists(st.tuples(st.sampled_from(VERBS), st.lists(ARGUMENTS, max_size=3))))
def test_no_request_crashes_the_board_and_each_is_safe_to_repeat(requests):
    def outcome(repeats):
        controller, flash = EmulatedUc1610(), MemoryFlash()
        firmware = Firmware(controller, flash, "aa")
        for verb, arguments in requests:
            assert len({str(ask(firmware, verb, *arguments))[:8] for _ in range(repeats)}) == 1
        return controller.drive().tobytes(), controller.contrast, controller.grey_gap, flash.files

    assert outcome(1) == outcome(2)


@pytest.mark.parametrize(
    ("request_words", "error"),
    [
        ("blink", "unknown"),
        ("contrast", "argument"),
        ("contrast 256", "argument"),
        ("gap 4", "argument"),
        ("show AAAA", "argument"),
        ("read ../main.py", "argument"),
        ("recall absent", "missing"),
    ],
)
def test_refusals(request_words, error):
    assert ask(new_firmware(), *request_words.split()) == [["error", error]]


def test_another_version_is_refused_and_a_reply_is_not_answered():
    assert b" error version " in new_firmware().receive(checksummed(b"2 1 status "))
    assert ask(new_firmware(), "ok") == []


def test_showing_masks_writes_no_flash():
    board = EmulatedBoard()
    lcd = board.open_lcd()
    lcd.set_contrast(100)
    lcd.show(random_mask(0))
    board.press_button()
    assert board.flash.files == {}


def test_a_full_store_is_named_and_can_still_be_listed_and_overwritten():
    lcd = EmulatedBoard().open_lcd()
    names = [f"{number:024}" for number in range(CAPACITY)]
    for name in [*names, names[0]]:
        lcd.store_mask(name, random_mask(0))
    with pytest.raises(DeviceError, match="flash is full"):
        lcd.store_mask("one-more", random_mask(0))
    assert lcd.stored_masks() == names


def test_a_damaged_mask_is_never_shown():
    board = EmulatedBoard()
    lcd = board.open_lcd()
    lcd.store_mask("a", random_mask(0))
    board.flash.files["a"] = board.flash.files["a"][:-1] + b"?"
    with pytest.raises(DeviceError, match="damaged"):
        lcd.show_stored("a")
    lcd.show(random_mask(1))
    board.press_button(-1)
    assert not np.any(board.controller.drive())


@pytest.mark.parametrize("bytes_written", [0, 100, 10_000])
def test_a_power_cut_while_storing_keeps_the_old_masks(bytes_written):
    class PowerCut(BaseException):
        pass

    class Failing(MemoryFlash):
        def write(self, name, content):
            super().write(name, content[:bytes_written])
            raise PowerCut

    flash, failing, old = MemoryFlash(), Failing(), b"\x1b" * 4160
    failing.files = flash.files
    MaskStore(flash).save("a", old, 95, 3)
    for name in ("a", "b"):
        with pytest.raises(PowerCut):
            MaskStore(failing).save(name, bytes(4160), 95, 3)
    assert MaskStore(flash).names() == ["a"]
    assert MaskStore(flash).load("a") == (old, 95, 3)
