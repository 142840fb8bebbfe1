from functools import cache

import numpy as np
import pytest

from rig.errors import Cancelled, RigError
from rig.lightfield import disparity as search
from rig.lightfield.disparity import estimate_disparity, noise_limiter
from rig.progress import Progress
from tests.lightfield import experiment
from tests.lightfield.layered_scenes import Layer, bad_pixels, light_field, mottle, noisy, two_objects

SHAPE = (96, 120)


@cache
def scene(grid=(3, 3), scale=1.0, baseline_ratio=1.0, shape=SHAPE):
    views, truth = light_field(two_objects(scale), grid, shape, baseline_ratio)
    return noisy(views, 0.004), truth


@pytest.mark.parametrize(
    ("grid", "most_bad"), [((3, 3), 4), ((4, 4), 5), ((2, 2), 12), ((1, 2), 25), ((3, 1), 12), ((2, 5), 6)]
)
def test_any_grid_gives_the_disparity_at_its_centre(grid, most_bad):
    views, truth = scene(grid)
    assert bad_pixels(estimate_disparity(views).pixels, truth, border_px=5) < most_bad


def test_the_largest_grid():
    views, truth = light_field([Layer(mottle(0), 0.21, (0.2, 0))], (17, 17), (24, 32))
    assert abs(estimate_disparity(views).pixels - truth).mean() < 0.01


@pytest.mark.parametrize(("scale", "tolerance_px"), [(0.1, 0.015), (7, 0.15)])
def test_the_range_is_found(scale, tolerance_px):
    views, truth = scene(scale=scale)
    assert np.percentile(abs(estimate_disparity(views).pixels - truth), 75) < tolerance_px


def test_unequal_baselines():
    views, truth = scene(scale=2, baseline_ratio=0.8)
    assert bad_pixels(estimate_disparity(views, baseline_ratio=0.8).pixels, truth, border_px=5) < 6


@pytest.mark.parametrize("factor", [1e-6, 6e4])
def test_the_scale_of_the_views_does_not_matter(factor):
    views, _ = scene()
    difference = estimate_disparity(views * np.float32(factor)).pixels - estimate_disparity(views).pixels
    assert np.percentile(abs(difference), 99) < 0.01


def test_vignetting_that_differs_between_views():
    views, truth = scene()
    row, col, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in views.shape[:4]), indexing="ij")
    gains = np.exp(-0.2 * ((y + row) ** 2 + (x + col) ** 2))[..., None]
    assert bad_pixels(estimate_disparity(views * gains).pixels, truth, border_px=5) < 6


def test_grey_views_in_heavy_noise():
    views, truth = scene()
    found = estimate_disparity(noisy(views[..., 1:2], 0.03, seed=1))
    assert np.median(abs(found.pixels - truth)) < 0.05


def test_noise_from_nearly_dependent_masks_is_not_taken_for_a_surface():
    views, truth = light_field([Layer(0.35 + 0.1 * mottle(0), 0.8, (0.4, 0))], (4, 4), SHAPE)
    mix = np.random.default_rng(0).normal(0, 0.3, 16)
    noise = np.multiply.outer(mix, noisy(np.zeros_like(views[0, 0]), 1, seed=1))
    spoilt = views.reshape(noise.shape) + noise
    limited = np.tensordot(noise_limiter(np.outer(mix, mix) + 0.004**2 * np.eye(16), 0.4), spoilt, 1)
    before, after = (estimate_disparity(each.reshape(views.shape)).pixels for each in (spoilt, limited))
    assert np.median(abs(after - truth)) < 0.07 < 0.2 < np.median(abs(before - truth))
    np.testing.assert_array_equal(noise_limiter(np.diag([1e-6, 1e-6, 1e-4]), 0.4), np.eye(3))


def test_large_frames_are_refined_in_tiles(monkeypatch):
    views, truth = scene(scale=4, shape=(203, 261))
    for name, value in {"_SURVEY_PIXELS": 5000, "_SWEEP_PIXELS": 5000, "_TILE_SIDE_PX": 100}.items():
        monkeypatch.setattr(search, name, value)
    fractions = []
    found = estimate_disparity(views, progress=Progress(lambda update: fractions.append(update.fraction)))
    assert bad_pixels(found.pixels, truth) < 8
    assert np.median(found.confidence) > 0.8
    assert np.diff(fractions).min() > -1e-9
    assert fractions[-1] == pytest.approx(1)


def test_confidence_is_low_on_blank_and_invalid_areas():
    texture = mottle(0)
    texture[10:50, 10:50] = 0.5
    views = noisy(light_field([Layer(texture, 0.6)], (3, 3), SHAPE)[0], 0.01)
    valid = np.ones(SHAPE, bool)
    valid[60:80, 70:100] = False
    views[:, :, ~valid] = 9
    found = estimate_disparity(views, valid=valid)
    assert found.confidence[20:40, 20:40].mean() < 0.15
    assert found.confidence[62:78, 72:98].max() == 0
    assert found.confidence[10:50, 65:110].mean() > 0.8
    assert np.percentile(abs(found.pixels - 0.6), 95) < 0.1


def test_a_damaged_view_is_left_out():
    views, truth = scene()
    views = views.copy()
    views[0, 0] = np.nan
    views[2, 1, 30:50, 40:80] = np.inf
    assert bad_pixels(estimate_disparity(views).pixels, truth, border_px=5) < 6


@pytest.mark.parametrize("value", [0, 0.5, np.nan])
def test_views_with_nothing_in_them(value):
    found = estimate_disparity(np.full((3, 3, 20, 24, 3), value, np.float32))
    assert abs(found.pixels).max() < 0.01
    assert found.confidence.max() < 0.01


def test_unrelated_views_earn_no_confidence():
    views = np.random.default_rng(0).random((3, 3, 64, 64, 3), np.float32)
    assert estimate_disparity(views).confidence.mean() < 0.1


@pytest.mark.parametrize("shape", [(1, 1, 32, 32, 3), (3, 3, 4, 32, 3), (9, 32, 32, 3)])
def test_refusals(shape):
    with pytest.raises(RigError, match="Disparity needs"):
        estimate_disparity(np.zeros(shape, np.float32))


@pytest.mark.parametrize("option", [{"baseline_ratio": 0}, {"valid": np.ones((5, 5), bool)}])
def test_impossible_options_are_refused(option):
    with pytest.raises(RigError):
        estimate_disparity(scene()[0], **option)


def test_cancel():
    progress = Progress(lambda update: update.fraction > 0.3 and progress.cancel())
    with pytest.raises(Cancelled):
        estimate_disparity(scene()[0], progress=progress)


def test_a_benchmark_scene(real_data):
    folder = real_data / "lightfield" / "hci_antinous"
    found = estimate_disparity(experiment.read_views(folder))
    assert bad_pixels(found.pixels, np.load(folder / "gt_disparity.npy")) < 10


@pytest.mark.parametrize("shift", [0, 1])
def test_a_repeating_pattern_is_not_matched_a_period_away(shift):
    rng = np.random.default_rng(0)
    scene = np.tile(rng.random((7, 7, 3)).repeat(2, 0).repeat(2, 1), (10, 10, 1))
    steps = shift * np.array([1, 0, -1])
    views = np.array([[np.roll(scene, (down, right), (0, 1)) for right in steps] for down in steps])
    found = estimate_disparity(np.float32(rng.normal(views, 0.003)))
    assert np.percentile(abs(found.pixels - shift), 99) < 0.2
