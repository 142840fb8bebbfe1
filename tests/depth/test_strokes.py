from dataclasses import replace

import numpy as np
import pytest

from rig.depth.estimate import correct_depth
from rig.depth.result import DepthResult
from rig.depth.strokes import Stroke, paint
from rig.errors import RigError
from tests.benchmarks.harness import psnr
from tests.depth import scenes

BANK = scenes.thesis_bank(depths_m=[2.1, 2.3, 2.5])
SHARP = scenes.leaves((64, 240))
PICTURE = scenes.shoot(scenes.blur(SHARP, BANK.kernels[1]))
WRONG = DepthResult(
    np.full((64, 240), 2.1, np.float32),
    np.full((64, 240), 0.9, np.float32),
    PICTURE.demosaicked(),
    (2.1, 2.5),
)


def test_a_stroke_corrects_its_own_region_and_no_other():
    result = correct_depth(WRONG, [PICTURE], [BANK], [Stroke(((32, 0), (32, 40)), 2.3, 40)])
    inside, outside = np.s_[:, :50], np.s_[:, 120:]
    np.testing.assert_allclose(result.depth_m[inside], 2.3)
    assert (result.confidence[inside] == 1).all()
    assert (
        psnr(result.all_in_focus[inside], SHARP[inside]) > psnr(WRONG.all_in_focus[inside], SHARP[inside]) + 3
    )
    np.testing.assert_array_equal(result.depth_m[outside], WRONG.depth_m[outside])
    np.testing.assert_array_equal(result.all_in_focus[outside], WRONG.all_in_focus[outside])
    assert (WRONG.depth_m == np.float32(2.1)).all()


def test_strokes_share_a_blank_area_up_to_its_edge():
    two_walls = np.where(np.arange(240)[:, None] < 160, 0.3, 0.7) * np.ones((64, 1, 3))
    blank = replace(WRONG, confidence=0 * WRONG.confidence, all_in_focus=np.float32(two_walls))
    result = paint(blank, [Stroke(((30, 20),), 2.3), Stroke(((30, 120),), 2.5)])
    for columns, depth_m, known in [
        (np.s_[:69], 2.3, True),
        (np.s_[72:158], 2.5, True),
        (np.s_[162:], 2.1, False),
    ]:
        np.testing.assert_allclose(result.depth_m[:, columns], depth_m)
        assert (result.known[:, columns] == known).all()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (((), 2.3), "at least one point"),
        ((((1, np.nan),), 2.3), "at least one point"),
        ((((1, 1),), -1), "positive distance"),
        ((((1, 1),), 2.3, 0), "radius"),
        ((((1, 1),), 9), "from 2.1 to 2.5 m"),
        ((((200, 30),), 2.3), "misses"),
    ],
)
def test_bad_strokes_are_refused(fields, cause):
    with pytest.raises(RigError, match=cause):
        correct_depth(WRONG, [PICTURE], [BANK], [Stroke(*fields)])
