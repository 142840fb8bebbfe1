"""Single pictures: real camera shake, other methods beside ours, and cost by size."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tifffile
from scipy import ndimage, signal
from scipy.io import loadmat
from skimage import data, restoration

from rig.picture import Picture
from rig.restore.deblur import deblur
from rig.restore.deconvolve import deconvolve
from rig.restore.operators import crop, kernel_spectrum
from rig.restore.unseen import fill_unseen, pad_unseen
from tests.benchmarks.harness import command, psnr, real_data, table, timed
from tests.depth.cases import read
from tests.lightfield.experiment import central
from tests.restore.blurring import KERNELS, blurred, shake

NOISE = 0.002
CROP_PX = 224
SIDES_PX = 512, 1620


def aligned_psnr(estimate, truth):
    """Levin's score: crop 15 px, and take the best shift within 5 px in quarter-pixel steps."""
    height, width = truth.shape
    quarters = np.arange(4) / 4
    between = [ndimage.shift(estimate, (-down, -across), order=1) for down in quarters for across in quarters]
    return max(
        psnr(moved[top : top + height - 30, left : left + width - 30], truth[15:-15, 15:-15])
        for moved in between
        for top in range(10, 20)
        for left in range(10, 20)
    )


def _picture(pixels):
    pixels = np.atleast_3d(pixels).astype(np.float32)
    return Picture(pixels, np.zeros(pixels.shape, bool))


def _padded(method):
    """scikit-image's filters wrap or darken the border; a mirrored margin treats them fairly."""
    return lambda soft, kernel: method(np.pad(soft, 40, "symmetric"), kernel)[40:-40, 40:-40]


def _bm3d(soft, kernel):
    """It rings at a mirrored border, so it is lent ours."""
    import bm3d

    padded, unseen = pad_unseen(soft, False, 24)
    padded = fill_unseen(padded, unseen, abs(kernel_spectrum(kernel, padded.shape)) ** 2, 0.002, 50)
    # It needs an axis of channels, and calls this function by a name that NumPy has dropped.
    with mock.patch.object(np, "trapz", np.trapezoid, create=True):
        return crop(bm3d.bm3d_deblurring(padded[..., None], NOISE, kernel).squeeze(), soft.shape, 24)


def _methods(kernel_size):
    def ours(soft, kernel):
        picture = _picture(soft)
        return deconvolve(picture.pixels, kernel, NOISE, picture.clipped)[..., 0]

    return {
        "blurred input": lambda soft, _: soft,
        "`best`, blind": lambda soft, _: deblur(_picture(soft), "best", kernel_size).image[..., 0],
        "`paper`, blind": lambda soft, _: deblur(_picture(soft), "paper", kernel_size).image[..., 0],
        "ours, true kernel": ours,
        "scikit-image Wiener, true kernel": _padded(
            lambda soft, kernel: restoration.wiener(soft, kernel, 0.003)
        ),
        "scikit-image Richardson-Lucy, true kernel": _padded(
            lambda soft, kernel: restoration.richardson_lucy(soft.clip(0), kernel, 30)
        ),
    }


def _run(method, cases, score):
    """Return each (truth, blurred, kernel) case's score, and the mean seconds once warm."""
    method(*cases[0][1:])
    outcomes = [timed(method, soft, kernel) for _, soft, kernel in cases]
    scores = [score(result, truth) for (result, _), (truth, *_) in zip(outcomes, cases, strict=True)]
    return np.array(scores), np.mean([seconds for _, seconds in outcomes])


def bench_real_shake():
    files = map(loadmat, sorted((real_data() / "blind/levin2009").glob("*.mat")))
    cases = [(file["x"], file["y"], file["f"][::-1, ::-1]) for file in files]
    rows = []
    for name, method in _methods(31).items():
        scores, seconds = _run(method, cases, aligned_psnr)
        rows.append([name, scores.mean(), scores.min(), seconds])
    table([f"Levin's set, {len(cases)} pictures", "Mean PSNR (dB)", "Worst", "Seconds each"], rows)


def bench_synthetic_blur():
    photographs = data.camera()[..., None], data.chelsea(), data.stereo_motorcycle()[0]
    scenes = [central(photograph, CROP_PX).mean(2) / 255 for photograph in photographs]
    cases = [(*blurred(scene, kernel, NOISE), kernel) for kernel in KERNELS.values() for scene in scenes]
    rows = []
    for name, method in {**_methods(None), "`bm3d`, true kernel and noise": _bm3d}.items():
        scores, seconds = _run(method, cases, psnr)
        rows.append([name, *scores.reshape(len(KERNELS), -1).mean(1), seconds])
    table([f"PSNR (dB), three {CROP_PX} px crops, noise {NOISE}", *KERNELS, "Seconds each"], rows)


def bench_sharp_pictures_quality():
    """Random crops of photographs that were not blurred. Any change to one counts as an error."""
    paths = sorted([*real_data().glob("photos/*.png"), *real_data().glob("rgbd/*/right.png")])
    rng, rows = np.random.default_rng(1), []
    for path in paths:
        photograph, changes = read(path), []
        for side in rng.integers(128, 360, 12):
            top, left = rng.integers(0, np.subtract(photograph.shape[:2], side))
            sharp = photograph[top : top + side, left : left + side]
            image, kernel = deblur(_picture(sharp))
            changes += [psnr(image, sharp)] if kernel.size > 1 else []
        rows.append([path.relative_to(real_data()), len(changes), min(changes, default="")])
    table(["Photograph", "Crops changed, of 12", "Largest change (dB against the input)"], rows)


def bench_cost_by_size():
    """An RGB photograph, mirrored out to size, with a 21 px shake whose size is not given."""
    photograph, kernel = data.stereo_motorcycle()[0] / 255, shake(21)
    deblur(_picture(blurred(photograph[:96, :96], kernel, NOISE)[1]))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "soft.tif"), Path(folder, "sharp.tif")
        for side in SIDES_PX:
            sharp = np.pad(photograph, [(0, side), (0, side), (0, 0)], "symmetric")[: side + 20, : side + 20]
            soft = signal.oaconvolve(sharp, kernel[..., None], "valid", axes=(0, 1))
            soft = np.random.default_rng(0).normal(soft, NOISE).astype(np.float32)
            truth = sharp[10:-10, 10:-10]
            tifffile.imwrite(source, soft, photometric="rgb")
            for method in ("best", "paper"):
                api_s = timed(deblur, _picture(soft))[1] if method == "best" else ""
                cost = command("deblur", source, "--method", method, "-o", target)
                scores = (psnr(picture, truth) for picture in (soft, tifffile.imread(target)))
                rows.append([side, f"`{method}`", *scores, api_s, cost.seconds, round(cost.peak_mib)])
    table(["Side (px)", "Method", "Before (dB)", "After (dB)", "API (s)", "Command (s)", "Peak MiB"], rows)
