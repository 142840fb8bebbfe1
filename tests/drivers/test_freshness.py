from contextlib import suppress
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.camera.freshness import FreshnessCheck
from drivers.errors import TransientError
from tests.drivers.benches import dng

NOON = datetime(2025, 1, 1, 12)


def test_without_the_cameras_clock_time_is_counted_from_the_last_picture(monkeypatch):
    check = FreshnessCheck()
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    check.accept("a.cr2", dng(1, NOON))
    monkeypatch.setattr("time.monotonic", lambda: 110.9)
    check.before_trigger()
    with pytest.raises(TransientError, match="before this mask"):
        check.accept("b.cr2", dng(2, NOON + timedelta(seconds=9)))
    assert check.accept("c.cr2", dng(3, NOON + timedelta(seconds=10))).suffix == ".dng"


@pytest.mark.parametrize(("marked_s", "true_s"), [(0.3, 1 / 3), (10.3, 10), (0.0002, 1 / 4000)])
def test_rounded_shutter_times_agree(marked_s, true_s):
    assert FreshnessCheck().accept("a", dng(1, shutter_s=true_s), marked_s)


def test_a_neighbouring_shutter_time_does_not():
    with pytest.raises(TransientError, match=r"exposed for 0\.02 s"):
        FreshnessCheck().accept("a", dng(1, shutter_s=1 / 50), 1 / 60)


@given(st.integers(0, 320), st.binary(min_size=1, max_size=8))
def test_damaged_tags_raise_nothing_else(position, junk):
    content = dng(1, NOON, 1 / 50)
    content = content[:position] + junk + content[position + len(junk) :]
    check = FreshnessCheck()
    check.before_trigger(NOON)
    with suppress(TransientError):
        assert check.accept("a.NEF", content, 1 / 50).content == content
