"""Cases of the paper's experiment on real light fields, and the baseline's answers to them."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks.harness import baseline, real_data
from tests.lightfield import experiment

CROP_PX = 192


class Case(NamedTuple):
    scene: str
    truth: np.ndarray
    frames: np.ndarray
    matrix: np.ndarray
    noise: float


def cases(kernel, noise, crop_px=None):
    """One case a scene, each with masks of its own. A crop is cut after blurring, as a camera's would be."""
    for seed, folder in enumerate(sorted((real_data() / "lightfield").iterdir())):
        truth = experiment.read_views(folder)
        if crop_px:
            truth = experiment.central(truth, crop_px + 16)
        soft = experiment.blurred(truth, experiment.KERNELS[kernel])
        if crop_px:
            truth, soft = experiment.central(truth, crop_px), experiment.central(soft, crop_px)
        matrix = experiment.balanced_masks(seed) / 5
        yield Case(folder.name, truth, experiment.multiplexed(soft, matrix, noise, seed), matrix, noise)


def baseline_views(case):
    """The published method's views, given the true noise. They take minutes, so they are kept on disk."""
    method = baseline("lightfield")
    key = hashlib.sha256(case.frames.tobytes() + Path(method.__file__).read_bytes()).hexdigest()[:20]
    folder = Path(os.environ.get("RIG_BASELINE_CACHE", Path(tempfile.gettempdir(), "rig-baseline")))
    path = folder / f"{case.scene}-{key}.npy"
    if not path.exists():
        views, _ = method.reconstruct(case.frames.astype(float), case.matrix, case.noise)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, views.astype(np.float32).reshape(case.truth.shape))
    return np.load(path)
