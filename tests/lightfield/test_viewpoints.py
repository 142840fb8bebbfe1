import numpy as np
import pytest

from rig.lightfield.viewpoints import disparity_in_view, view_offsets
from tests.lightfield.layered_scenes import trace, two_objects


def test_offsets_run_row_by_row_about_the_centre():
    assert view_offsets((2, 3), 0.5).tolist() == [
        [down, right] for down in (-0.25, 0.25) for right in (-1, 0, 1)
    ]


@pytest.mark.parametrize("offset", [(0, 0), (2, 0), (-1.5, 2)])
def test_disparity_in_another_view_matches_a_ray_trace(offset):
    centre, truth = (trace(two_objects(2), (90, 120), *at)[1] for at in ((0, 0), offset))
    assert np.mean(abs(disparity_in_view(centre, *offset) - truth) > 0.1) < 0.015
