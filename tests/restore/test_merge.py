import numpy as np
import pytest

from rig.restore.merge import cleanest_views
from tests.restore.blurring import grey

OFFSETS = np.mgrid[-1:2, -1:2].reshape(2, 9).T


def test_correlated_noise_cancels_and_parallax_adds_no_blur():
    rng = np.random.default_rng(0)
    views = np.stack([np.roll(grey(), -2 * offset, (0, 1)) for offset in OFFSETS])
    unmix = 0.02 * np.linalg.inv(sum(np.roll(np.eye(9), step, 1) for step in range(5)) / 5)
    noise = np.tensordot(unmix, rng.normal(size=views.shape), 1)
    merged, noise_std = cleanest_views(views + noise, unmix @ unmix.T, OFFSETS, np.full(grey().shape, 2.0))
    assert (merged[0] - grey())[8:-8, 8:-8].std() == pytest.approx(noise_std, rel=0.2)
    assert noise_std < noise.std() / 3


def test_clean_views_are_left_alone():
    views = np.stack([grey()] * 9)
    assert cleanest_views(views, 1e-8 * np.eye(9), OFFSETS, 0 * grey())[0] is views
