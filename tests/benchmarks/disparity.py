"""Disparity, recovery from fewer shots than views, and rendering."""

import contextlib
import importlib.util
import io
import itertools
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage

from rig.lightfield.disparity import estimate_disparity
from rig.lightfield.exposures import Exposures
from rig.lightfield.reconstruct import reconstruct
from rig.lightfield.render import FocusPlane, Renderer
from rig.masks.sets import default_set
from rig.picture import Picture
from tests.benchmarks.harness import command, psnr, real_data, table, timed
from tests.lightfield import experiment
from tests.lightfield.layered_scenes import (
    bad_pixels,
    half_open_masks,
    light_field,
    noisy,
    still_life,
    two_objects,
)

NOISE = 0.002
USUAL_PX, LARGE_PX = 512, 1620


def exposures(views, masks, noise=NOISE):
    frames = experiment.multiplexed(views, masks, noise)
    pictures = [Picture(frame, np.broadcast_to(False, frame.shape)) for frame in frames]
    return Exposures(pictures, masks[None], views.shape[:2])


def antinous():
    folder = real_data() / "lightfield" / "hci_antinous"
    return experiment.read_views(folder, 5), np.load(folder / "gt_disparity.npy")


def repeated(array, shape, axis):
    """Enlarge the pictures that start at `axis` by repeating them."""
    growth = [(0, 0)] * array.ndim
    growth[axis : axis + 2] = [(0, new - old) for new, old in zip(shape, array.shape[axis:], strict=False)]
    return np.pad(array, growth, "wrap")


def stereo_sgbm(views, block_px, smoothness, zoom):
    """The median of matching the centre view with the outermost on each side, with holes filled.

    Stretching the pictures by `zoom` makes the matcher's whole-pixel steps finer.
    """
    pictures = np.rint(views.clip(0, 1) * 255).astype(np.uint8)
    middle, penalty, limit = len(views) // 2, round(24 * block_px**2 * smoothness), 8 * zoom
    matcher = cv2.StereoSGBM_create(
        -limit, 2 * limit, block_px, penalty, 4 * penalty, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )
    maps = []
    for turns, place in enumerate([(middle, -1), (-1, middle), (middle, 0), (0, middle)]):
        pair = [
            cv2.resize(np.rot90(pictures[at], turns), None, fx=zoom, fy=1, interpolation=cv2.INTER_CUBIC)
            for at in ((middle, middle), place)
        ]
        padded = [np.pad(picture, [(0, 0), (limit, limit), (0, 0)], "edge") for picture in pair]
        found = matcher.compute(*padded)[:, limit:-limit] / 16
        nearest = ndimage.distance_transform_edt(found < -limit, return_distances=False, return_indices=True)
        found = cv2.resize(found[tuple(nearest)], None, fx=1 / zoom, fy=1, interpolation=cv2.INTER_AREA)
        maps.append(np.rot90(found, -turns) / (middle * zoom))
    return np.median(maps, axis=0)


def best_sgbm_score(views, truth):
    settings = itertools.product((5, 9), (0.02, 0.1, 1), (1, 4))
    return min(bad_pixels(stereo_sgbm(views, *setting), truth) for setting in settings)


def best_depthy_score(views, truth):
    """The package's structure-tensor method, with either sign or with the scale and offset that fit best."""
    if not importlib.util.find_spec("depthy"):
        return "not installed"
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # It imports a sample photograph that SciPy no longer has, and does not use it here.
        importlib.import_module("scipy.misc").face = None
        found = importlib.import_module("depthy.lightfield").epi_depth(views.astype(float))
    fitted = np.polyval(np.polyfit(found.ravel(), truth.ravel(), 1), found)
    return min(bad_pixels(candidate, truth) for candidate in (found, -found, fitted))


def bench_disparity_quality():
    designed = default_set(5, 5) / 13
    scenes = {
        "hci_antinous": (*antinous(), designed),
        "hci_antinous, random masks": (*antinous(), half_open_masks(25, 25, seed=3)),
        "ray-traced still life": (*light_field(still_life(), (5, 5), (384, 384)), designed),
        "ray-traced two objects": (*light_field(two_objects(), (5, 5), (384, 384)), designed),
    }
    rows = []
    for name, (views, truth, masks) in scenes.items():
        field = reconstruct(exposures(views, masks), deblur=False)
        errors = (field.disparity - truth)[15:-15, 15:-15]
        surer = field.confidence[15:-15, 15:-15] > 0.5
        rows.append(
            [
                name,
                bad_pixels(field.disparity, truth),
                best_sgbm_score(field.views, truth),
                best_depthy_score(field.views, truth),
                100 * np.mean(errors**2),
                100 * surer.mean(),
                100 * np.mean(abs(errors[surer]) > 0.07),
            ]
        )
    header = ["Scene, 25 shots", "BadPix(0.07) %", "StereoSGBM", "depthy", "MSE x 100"]
    table([*header, "Confidence > 0.5, %", "BadPix among those"], rows)


def bench_disparity_grids():
    rows = []
    for grid, scale, side in [
        ((1, 2), 1, 384),
        ((3, 3), 1, 384),
        ((4, 4), 1, 384),
        ((3, 3), 0.1, 384),
        ((3, 3), 15, 1400),
    ]:
        views, truth = light_field(still_life(scale), grid, (side, side))
        found = estimate_disparity(noisy(views, 0.005)).pixels
        span = f"{truth.min():.2f} to {truth.max():.2f}"
        rows.append(
            ["{} x {}".format(*grid), side, span, bad_pixels(found, truth), np.median(abs(found - truth))]
        )
    table(["Views", "Side px", "Disparity px", "BadPix(0.07) %", "Median error px"], rows)


def bench_fewer_shots_quality():
    folders = [path.parent for path in sorted(real_data().glob("lightfield/*/view_4_4.png"))]
    rows = []
    for shots in (8, 4, 16):
        scores = []
        for seed, folder in enumerate(folders):
            views = experiment.read_views(folder, 5)
            field = reconstruct(exposures(views, half_open_masks(shots, 25, seed)), deblur=False)
            scores.append(psnr(field.views, views))
        rows.append([shots, *scores, np.mean(scores)])
    table(["Shots", *(folder.name for folder in folders), "Mean dB"], rows)


def bench_rendering_quality():
    views, truth = antinous()
    rows = []
    for name, disparity in (("estimated", None), ("true", 2 * truth), ("none: a cross-fade", 0 * truth)):
        renderer = Renderer(views[::2, ::2], disparity)
        between = [(row, col) for row, col in np.ndindex(5, 5) if row % 2 or col % 2]
        rows.append([name, np.mean([psnr(renderer.view(r / 2, c / 2), views[r, c]) for r, c in between])])
    table(["Disparity", "16 views of hci_antinous from the other 9, dB"], rows)


def cost(function, *arguments, **options):
    """Return the seconds of a call and the most MiB that it allocates."""
    tracemalloc.start()
    seconds = timed(function, *arguments, **options)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, round(peak / 2**20)


def bench_disparity_speed():
    views = noisy(light_field(still_life(), (5, 5), (USUAL_PX, USUAL_PX))[0], 0.005)
    estimate_disparity(views[:3, :3, :64, :64])
    rows = []
    for side, shape in ((3, (USUAL_PX,) * 2), (5, (USUAL_PX,) * 2), (3, (LARGE_PX,) * 2)):
        seconds, mib = cost(estimate_disparity, repeated(views[:side, :side], shape, 2))
        rows.append(
            [f"{side} x {side} x {shape[1]} x {shape[0]}", seconds, seconds * 1e6 / np.prod(shape), mib]
        )
    table(["RGB views", "Seconds", "Seconds per megapixel", "Allocated MiB"], rows)


def bench_fewer_shots_speed():
    views, masks = light_field(still_life(), (5, 5), (USUAL_PX, USUAL_PX))[0], half_open_masks(8, 25, 0)
    reconstruct(exposures(views[:, :, :64, :64], masks), deblur=False)
    rows = []
    for side in (USUAL_PX, LARGE_PX):
        shots = exposures(repeated(views, (side, side), 2), masks)
        api_s = timed(reconstruct, shots, deblur=False)[1] if side == USUAL_PX else ""
        with tempfile.TemporaryDirectory() as name:
            pictures, table_path, session = (
                Path(name, part) for part in ("pictures", "masks.csv", "session")
            )
            pictures.mkdir()
            for number, frame in enumerate(shots.frames):
                tifffile.imwrite(pictures / f"{number}.tif", frame.pixels, photometric="rgb")
            np.savetxt(table_path, masks > 0, "%d", ",")
            command("import", pictures, "--masks", table_path, "-o", session)
            processed = command("process", session, "--no-deblur")
            rendered = command("render", session, "--focus-px", 1, "-o", Path(name, "focused.png"))
        rows.append(
            [f"8 x {side} x {side}", api_s, processed.seconds, round(processed.peak_mib), rendered.seconds]
        )
    table(["RGB frames, 25 views", "API s", "`rig process` s", "Its peak MiB", "`rig render` s"], rows)


def bench_rendering_speed():
    views, truth = light_field(still_life(), (5, 5), (USUAL_PX, USUAL_PX))
    renderer = Renderer(repeated(views, (1024, 1024), 2), repeated(truth, (1024, 1024), 0))
    moves = {
        "viewpoint": lambda t: renderer.view(2 + 1.9 * np.sin(6.3 * t), 2 + 1.9 * np.cos(6.3 * t)),
        "refocus, all views": lambda t: renderer.refocus(4 * t - 2),
        "refocus, half aperture": lambda t: renderer.refocus(4 * t - 2, 0.5),
        "tilted focus": lambda t: renderer.refocus(FocusPlane(-2, 0.003 * t, 0.003 * (1 - t))),
    }
    rows = []
    for name, move in moves.items():
        move(0)
        seconds = [timed(move, t)[1] for t in np.linspace(0, 1, 60)]
        rows.append([name, 1 / np.mean(seconds), 1000 * max(seconds)])
    table(["5 x 5 x 1024 x 1024 RGB", "Frames a second", "Slowest frame, ms"], rows)
