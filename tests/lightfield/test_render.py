import numpy as np
import pytest
from scipy import ndimage

from rig.errors import RigError
from rig.lightfield.render import FocusPlane, Renderer, epipolar_slice
from tests.lightfield.layered_scenes import Layer, light_field, mottle, trace, two_objects

SHAPE = (72, 96)
RATIO = 0.9
LAYERS = two_objects(2)
WALL, BAR = np.s_[48:66, 6:22], np.s_[47:54, 54:70]


@pytest.fixture(scope="module")
def scene():
    return light_field(LAYERS, (3, 5), SHAPE, RATIO)


@pytest.fixture(scope="module")
def renderer(scene):
    return Renderer(*scene, baseline_ratio=RATIO)


def error(picture, truth):
    return np.sqrt(np.mean((picture - truth) ** 2))


@pytest.mark.parametrize("focus", [0, -1.3, 2.5, 500])
@pytest.mark.parametrize("channels", [1, 3])
def test_refocusing_is_shift_and_add(focus, channels):
    views = np.random.default_rng(0).random((2, 3, 11, 14, channels), np.float32)
    shifted = [
        ndimage.shift(views[r, c], (focus * (r - 0.5) * RATIO, focus * (c - 1), 0), order=1, mode="nearest")
        for r, c in np.ndindex(2, 3)
    ]
    picture = Renderer(views, baseline_ratio=RATIO).refocus(focus)
    np.testing.assert_allclose(picture, np.mean(shifted, axis=0), atol=1e-5)
    assert views.flags.writeable


def test_a_click_brings_that_object_into_focus(scene, renderer):
    sharp = scene[0][1, 2]
    near, far = (renderer.refocus(renderer.disparity_at(*point)) for point in ((50, 62), (57, 14)))
    assert error(near[BAR], sharp[BAR]) < error(far[BAR], sharp[BAR]) / 3
    assert error(far[WALL], sharp[WALL]) < error(near[WALL], sharp[WALL]) / 3


def test_blur_grows_with_the_aperture(scene, renderer):
    errors = [error(renderer.refocus(2.6, size)[WALL], scene[0][1, 2][WALL]) for size in (0, 0.1, 0.4, 1)]
    assert errors[0] == 0
    assert (np.diff(errors) > 0).all()


@pytest.mark.parametrize("centre", [(1, 1), (0, 2)])
def test_a_tilted_plane_is_sharp_throughout(centre):
    views, truth = light_field([Layer(mottle(0), 0.5, (3, -4))], (3, 3), SHAPE)
    plane = FocusPlane.through([(y, x, truth[y, x]) for y, x in ((5, 5), (60, 20), (30, 90))])
    tilted, flat = (Renderer(views).refocus(focus, centre=centre) for focus in (plane, 0.5))
    inside = np.s_[8:-8, 8:-8]
    assert error(tilted[inside], views[centre][inside]) < error(flat[inside], views[centre][inside]) / 4


def test_fewer_than_three_points_give_the_least_tilt():
    assert FocusPlane.through([(4, 5, 1.5)]) == (1.5, 0, 0)
    assert FocusPlane.through([(0, 7, 1), (10, 7, 2)]) == pytest.approx((1, 0.1, 0))


@pytest.mark.parametrize(("row", "col"), [(0.5, 0.5), (1, 2.3), (1.8, 3.6)])
def test_views_between_views_match_a_ray_trace(scene, renderer, row, col):
    truth, _ = trace(LAYERS, SHAPE, (row - 1) * RATIO, col - 2)
    cross_fade = Renderer(scene[0], np.zeros(SHAPE)).view(row, col)
    assert error(renderer.view(row, col), truth) < min(0.02, error(cross_fade, truth) / 2)


def test_a_whole_position_is_a_copy_of_that_view(scene, renderer):
    picture = renderer.view(2, 4)
    np.testing.assert_array_equal(picture, scene[0][2, 4])
    assert not np.shares_memory(picture, scene[0])


def test_a_missing_disparity_is_estimated(scene):
    far, near = Renderer(scene[0], baseline_ratio=RATIO).focus_range()
    assert (far, near) == pytest.approx((scene[1].min(), scene[1].max()), abs=0.3)


def test_a_focal_stack_is_the_same_pictures(renderer):
    stack = list(renderer.focal_stack([-1, 2], aperture=0.5))
    np.testing.assert_array_equal(stack, [renderer.refocus(-1, 0.5), renderer.refocus(2, 0.5)])


def test_epipolar_lines_slope_by_the_disparity():
    views, _ = light_field([Layer(mottle(0), 2)], (3, 5), (20, 30))
    across, down = epipolar_slice(views, y=7), epipolar_slice(views, x=7)
    assert (across.shape, down.shape) == ((5, 30, 3), (3, 20, 3))
    for lines in (across, down):
        np.testing.assert_allclose(lines[1:, :-2], lines[:-1, 2:], atol=1e-5)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda renderer, views: renderer.view(2.1, 0),
        lambda renderer, views: renderer.view(np.nan, 0),
        lambda renderer, views: renderer.refocus(np.inf),
        lambda renderer, views: renderer.refocus(0, aperture=1.5),
        lambda renderer, views: renderer.disparity_at(-1, 0),
        lambda renderer, views: Renderer(views, np.zeros((4, 4))),
        lambda renderer, views: Renderer(views, np.full(SHAPE, np.nan)),
        lambda renderer, views: epipolar_slice(views, y=1, x=1),
        lambda renderer, views: epipolar_slice(views, y=SHAPE[0]),
        lambda renderer, views: FocusPlane.through([]),
    ],
)
def test_refusals(scene, renderer, mistake):
    with pytest.raises(RigError):
        mistake(renderer, scene[0])
