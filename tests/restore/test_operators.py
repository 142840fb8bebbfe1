import numpy as np
import pytest
from scipy import ndimage

from rig.restore import operators as op


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("shape", [(2, 31, 44), (1, 4, 9)])
def test_convolution_matches_direct_sums_with_mirrored_borders(rng, shape):
    images, kernel = rng.random(shape), rng.random((5, 7))
    blurred = op.convolve(images, kernel)
    assert blurred.dtype == np.float32
    np.testing.assert_allclose(blurred, ndimage.convolve(images, kernel[None]), atol=1e-4)


def test_adjoints(rng):
    x, y, slopes = rng.random((3, 20, 17)), rng.random((3, 20, 17)), rng.random((2, 3, 20, 17))
    spectrum = op.kernel_spectrum(rng.random((5, 5)), x.shape)
    assert np.vdot(op.gradient(x), slopes) == pytest.approx(np.vdot(x, op.gradient_adjoint(slopes)))
    assert np.vdot(op.apply_spectrum(x, spectrum), y) == pytest.approx(
        np.vdot(x, op.apply_spectrum(y, spectrum.conj()))
    )


def test_gradient_power_is_the_laplacian(rng):
    x = rng.random((12, 15))
    np.testing.assert_allclose(
        op.apply_spectrum(x, op.gradient_power(x.shape)), -ndimage.laplace(x, mode="wrap"), atol=1e-5
    )


@pytest.mark.parametrize("margin", [0, 12, 60])
def test_padding_keeps_the_picture(rng, margin):
    x = rng.random((2, 33, 40), np.float32)
    padded = op.pad(x, margin)
    assert padded.shape[1:] == op.fast_shape(x.shape, margin)
    np.testing.assert_array_equal(op.crop(padded, x.shape, margin), x)


def test_a_padded_ramp_wraps_without_a_step():
    padded = op.pad(np.tile(np.linspace(0, 1, 50), (50, 1)), 16)
    assert abs(padded - np.roll(padded, 1, 1)).max() < 0.05


@pytest.mark.parametrize("shape", [(2, 12, 20), (10, 6)])
def test_an_even_filter_is_a_convolution(shape):
    random = np.random.default_rng(0)
    images, taps = random.normal(size=shape), random.normal(size=(3, 5))
    taps += taps[::-1, ::-1]
    filtered = op.EvenFilter(op.kernel_spectrum(taps, shape).real)(images)
    expected = ndimage.convolve(images, taps.reshape(*[1] * (len(shape) - 2), 3, 5), mode="wrap")
    np.testing.assert_allclose(filtered, expected, atol=1e-4)
