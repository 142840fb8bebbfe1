import numpy as np

from rig.restore.warp import sample, steady_taps


def test_sampling_a_smooth_picture():
    y, x = np.indices((30, 40), np.float32)
    moved = sample(np.sin(0.3 * y + 0.2 * x)[..., None], 0.02 * x, -1.25)
    truth = np.sin(0.3 * (y + 0.02 * x) + 0.2 * (x - 1.25))[..., None]
    assert abs(moved - truth)[3:-3, 3:-3].max() < 0.03


def test_steady_taps_are_centred_and_pass_the_same_noise_everywhere():
    fractions = np.linspace(0, 1, 21, dtype=np.float32)
    taps = np.array([steady_taps(fraction) for fraction in fractions])
    np.testing.assert_allclose(taps.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(taps @ [-1, 0, 1, 2], fractions, atol=1e-6)
    np.testing.assert_allclose((taps**2).sum(axis=1), 0.5, rtol=0.02)
