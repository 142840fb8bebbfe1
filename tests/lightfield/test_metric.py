import math

import numpy as np
import pytest

from rig.errors import RigError
from rig.lightfield.metric import Geometry

RIG = Geometry(baseline_mm=4, focal_length_px=10_000, focus_distance_m=0.8)


def test_distances_by_similar_triangles():
    # 4 mm seen from 0.5 m is 80 px, and from the plane of focus 50 px.
    assert RIG.depth_m(np.array([30, 0, -25])) == pytest.approx([0.5, 0.8, 1.6])
    assert RIG.disparity_px(np.array([0.5, 0.8, math.inf])) == pytest.approx([30, 0, -50], abs=1e-4)
    assert Geometry(4, 10_000, math.inf).depth_m(80) == pytest.approx(0.5)


def test_infinity_and_beyond_are_unknown():
    assert RIG.depth_m(np.array([-50, -60, np.nan])).tolist() == [0, 0, 0]


def test_nothing_is_guessed():
    assert Geometry.if_known(4, None, 0.8) is None
    assert Geometry.if_known(4, 10_000, 0.8) == RIG


@pytest.mark.parametrize("values", [(0, 1, 1), (1, math.inf, 1), (1, 1, -2), (1, 1, math.nan)])
def test_impossible_geometry_is_refused(values):
    with pytest.raises(RigError, match="positive"):
        Geometry(*values)
