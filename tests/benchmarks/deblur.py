"""Single pictures: real camera shake, other methods beside ours, and cost by size."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage, signal
from scipy.io import loadmat
from skimage import data, restoration

from rig.picture import Picture
from rig.restore.deblur import deblur
from rig.restore.deconvolve import deconvolve
from tests.benchmarks.harness import command, psnr, real_data, table, timed
from tests.restore.blurring import KERNELS, blurred, shake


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


def _methods(kernel_size):
    def ours(soft, kernel):
        picture = _picture(soft)
        return deconvolve(picture.pixels, kernel, 0.002, picture.clipped)[..., 0]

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
    scenes = [data.camera() / 255, data.chelsea().mean(2) / 255, data.stereo_motorcycle()[0].mean(2) / 255]
    cases = [(*blurred(scene, kernel, 0.002), kernel) for kernel in KERNELS.values() for scene in scenes]
    rows = []
    for name, method in _methods(None).items():
        scores, seconds = _run(method, cases, psnr)
        rows.append([name, *scores.reshape(len(KERNELS), -1).mean(1), seconds])
    table(["PSNR (dB), three photographs, noise 0.002", *KERNELS, "Seconds each"], rows)


def bench_cost_by_size():
    photograph = data.stereo_motorcycle()[0] / 255
    large = np.pad(photograph, [(0, 2550), (0, 3309), (0, 0)], "symmetric")
    cases = [
        ("255 x 255 grey, 19 px shake", photograph[100:385, 200:485, 1:2], 31, ["best", "paper"]),
        ("4000 x 3000 RGB, 30 px shake", large, 51, ["best"]),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "soft.tif"), Path(folder, "sharp.tif")
        for name, sharp, size, methods in cases:
            soft = signal.oaconvolve(sharp, shake(size)[..., None], "valid", axes=(0, 1))
            soft = (soft + np.random.default_rng(0).normal(0, 0.002, soft.shape)).astype(np.float32)
            truth = sharp[size // 2 : -(size // 2), size // 2 : -(size // 2)]
            tifffile.imwrite(source, soft.squeeze())
            for method in methods:
                result, seconds = timed(deblur, _picture(soft), method, size)
                cost = command("deblur", source, "--method", method, "--kernel-size", size, "-o", target)
                rows.append([name, method, psnr(soft, truth), psnr(result.image, truth), seconds, *cost])
    table(["Picture", "Method", "Before (dB)", "After (dB)", "API (s)", "Command (s)", "Peak (MiB)"], rows)
