import numpy as np
import pytest

from drivers.emulators.uc1610 import EmulatedUc1610
from firmware_protocol.pixels import pack
from tests.drivers.benches import random_mask

MASK = random_mask(0)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("af", MASK),
        ("af ae", 0),
        ("af 2c", 0),
        ("af a5", 3),
        ("af a7", 3 - MASK),
        ("af c2", MASK[:, ::-1]),
        ("af c6", MASK[::-1, ::-1]),
        ("af 41 51", np.roll(MASK, -17, axis=0)),
        ("af 81 ae", MASK),
        ("af e2", 0),
    ],
)
def test_the_glass_follows_the_commands(commands, expected):
    controller = EmulatedUc1610()
    controller.write(bytes.fromhex("89 00 10 60" + commands), pixels=False)
    controller.write(pack(MASK), pixels=True)
    assert (controller.drive() == expected).all()


def test_an_unknown_command_does_not_pass():
    with pytest.raises(ValueError, match="B0"):
        EmulatedUc1610().write(b"\xb0", pixels=False)
