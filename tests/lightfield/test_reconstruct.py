import numpy as np
import pytest

from rig.errors import Cancelled, RigError
from rig.lightfield.reconstruct import reconstruct
from rig.masks.sets import paper_set
from rig.progress import Progress
from tests.benchmarks.harness import psnr
from tests.lightfield.captures import MATRIX, capture, exposures_of, sheets
from tests.lightfield.experiment import KERNELS, blurred, central, multiplexed, read_views


def soft(shape=(96, 112)):
    return blurred(sheets(shape=shape), KERNELS["gaussian"])


def least_squares(views, matrix=MATRIX, noise=0.001):
    return np.tensordot(np.linalg.pinv(matrix), multiplexed(views, matrix, noise), 1).reshape(views.shape)


def test_the_default_finds_the_kernel_the_disparity_and_sharp_views():
    truth, updates = sheets(shape=(96, 112)), []
    field = reconstruct(capture(soft()), progress=Progress(updates.append))
    assert psnr(field.views, truth) > psnr(soft(), truth) + 4
    assert np.median(field.disparity[60:, :40]) == pytest.approx(1.3, abs=0.1)
    assert np.median(field.disparity[:, 70:]) == pytest.approx(-0.6, abs=0.1)
    assert field.kernel.sum() == pytest.approx(1, abs=0.01)
    assert field.valid.all()
    assert not field.depth_varying
    assert not field.notes
    fractions = [update.fraction for update in updates]
    assert min(np.diff(fractions)) > -1e-9
    assert fractions[-1] == 1


def test_a_sharp_scene_is_not_harmed():
    truth = sheets(shape=(96, 112))
    assert psnr(reconstruct(capture(truth)).views, truth) > psnr(least_squares(truth), truth) + 1


@pytest.mark.parametrize(
    ("matrix", "noise"), [(np.eye(9), 0.002), (np.reshape(paper_set(), (9, 9)) / 5, 5e-4)]
)
def test_grain_that_differs_between_views_is_not_taken_for_noise(matrix, noise):
    truth = sheets(shape=(96, 112)) + np.random.default_rng(1).normal(0, 0.006, (3, 3, 96, 112, 1))
    views = reconstruct(capture(truth, matrix, noise), deblur=False).views
    assert psnr(views, truth) > psnr(least_squares(truth, matrix, noise), truth)


def test_the_grain_of_a_real_light_field_is_kept(real_data):
    truth = central(read_views(real_data / "lightfield/lytro_magnets"), 128)
    matrix = np.reshape(paper_set(), (9, 9)) / 5
    views = reconstruct(capture(truth, matrix, 5e-4), deblur=False).views
    assert psnr(views, truth) > psnr(least_squares(truth, matrix, 5e-4), truth)


def test_a_deep_scene_on_a_known_rig_is_deblurred_depth_by_depth():
    scene = {"shape": (80, 96), "far": -1.5, "near": 4.0}
    truth, defocused = sheets(**scene), sheets(**scene, cell_samples=5)
    field = reconstruct(capture(defocused, cell_fill=1.0))
    assert field.depth_varying
    for sheet in (np.s_[:, :, 40:-6, 6:36], np.s_[:, :, 6:-6, 60:-6]):
        assert psnr(field.views[sheet], truth[sheet]) > psnr(defocused[sheet], truth[sheet]) + 2


def test_a_flat_scene_on_a_known_rig_gets_one_kernel():
    scene = {"far": 2.5, "near": 2.5}
    truth, defocused = sheets(**scene), sheets(**scene, cell_samples=5)
    field = reconstruct(capture(defocused, cell_fill=1.0))
    assert not field.depth_varying
    assert psnr(field.views, truth) > psnr(defocused, truth) + 3


def test_without_known_optics_the_evidence_tells_a_cells_image_from_one_kernel():
    scene = {"shape": (128, 144), "far": -1.0, "near": 4.0}
    assert reconstruct(capture(sheets(**scene, cell_samples=5))).depth_varying
    assert not reconstruct(capture(blurred(sheets(**scene), KERNELS["disc"]))).depth_varying


def test_results_follow_the_scale_of_the_frames_and_of_the_matrix():
    frames = multiplexed(soft((64, 80)), MATRIX, 0.002)
    usual = reconstruct(exposures_of(frames, MATRIX)).views
    scaled = reconstruct(exposures_of(frames * 1e-5, MATRIX * 700)).views
    assert psnr(scaled * 7e7, usual) > 55


@pytest.mark.parametrize(
    ("grid", "shape", "channels", "pattern"),
    [
        ((2, 4), (45, 67), 1, None),
        ((1, 3), (16, 17), 3, None),
        ((2, 2), (51, 33), 3, "BGGR"),
        ((1, 1), (40, 40), 3, None),
    ],
)
def test_any_grid_size_and_colour_layout_is_denoised(grid, shape, channels, pattern):
    truth, count = sheets(grid, shape)[..., :channels], grid[0] * grid[1]
    matrix = np.vstack([np.eye(count) + 0.2, np.ones(count)])
    field = reconstruct(capture(truth, matrix, 0.04, pattern=pattern), deblur=False)
    assert field.views.dtype == np.float32
    assert field.kernel is None
    assert (field.disparity is None) == (count == 1)
    assert psnr(field.views, truth) > psnr(least_squares(truth, matrix, 0.04), truth) + 1


@pytest.mark.parametrize(("level", "cell_fill"), [(0, None), (0.5, 1.0), (2, None), (2, 1.0)])
def test_blank_and_burnt_out_frames_give_finite_views(level, cell_fill):
    field = reconstruct(capture(np.full((3, 3, 32, 32, 3), level), noise=0, clip=1, cell_fill=cell_fill))
    np.testing.assert_allclose(field.views, min(level, 1), atol=0.01)
    assert field.valid.any() == (level < 1)
    assert any("invalid" in note for note in field.notes) == (level > 1)


def test_fewer_shots_than_views_are_recovered_and_deblurred():
    truth, exposures = sheets(shape=(96, 112)), capture(soft(), MATRIX[:6])
    plain, sharp = (reconstruct(exposures, deblur=deblur) for deblur in (False, True))
    assert psnr(plain.views, soft()) > 36
    assert psnr(sharp.views, truth) > psnr(plain.views, truth) + 2
    assert "inferred from 6 masks" in sharp.notes[0]
    with pytest.raises(RigError, match="a shot for each"):
        reconstruct(exposures, method="paper")


def test_the_papers_method_denoises_and_deblurs_and_remembers_its_stages():
    truth = sheets((1, 2), (64, 64))
    views = blurred(truth, KERNELS["gaussian"])
    exposures, kept, computed = capture(100 * views, np.array([[1, 0.1], [0.2, 1]]), 0.5), {}, []

    def remember(stage, parameters, compute):
        if (key := f"{stage}{parameters}") not in kept:
            computed.append(stage)
            kept[key] = compute()
        return kept[key]

    plain = reconstruct(exposures, method="paper", deblur=False, remember=remember)
    assert psnr(plain.views / 100, views) > -20 * np.log10(0.005) + 2
    sharp = reconstruct(exposures, method="paper", kernel_size=9, remember=remember)
    assert psnr(sharp.views / 100, truth) > psnr(views, truth) + 1.5
    assert sharp.kernel.shape == (9, 9)
    assert computed == ["bm3d", "kernel"]


def test_views_are_written_where_the_caller_says_and_remembered_stages_give_the_same(tmp_path):
    exposures, kept = capture(sheets(), cell_fill=1.0), {}
    first = reconstruct(exposures, remember=lambda stage, _, compute: kept.setdefault(stage, compute()))
    reconstruct(
        exposures,
        remember=lambda stage, _, compute: kept[stage],
        allocate=lambda shape: np.lib.format.open_memmap(tmp_path / "views.npy", "w+", np.float32, shape),
    )
    np.testing.assert_array_equal(np.load(tmp_path / "views.npy"), first.views)


def test_it_can_be_cancelled_while_restoring():
    progress = Progress(lambda update: update.stage.startswith("Restoring") and progress.cancel())
    with pytest.raises(Cancelled):
        reconstruct(capture(sheets()), deblur=False, progress=progress)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel_size": 8}, "odd"),
        ({"kernel_size": 1001}, "limit"),
        ({"method": "bset"}, "best, paper"),
        ({"method": "paper", "blur": "depth"}, "one kernel"),
    ],
)
def test_bad_options_are_refused_before_anything_is_allocated(options, message):
    with pytest.raises(RigError, match=message):
        reconstruct(capture(sheets()), allocate=pytest.fail, **options)
