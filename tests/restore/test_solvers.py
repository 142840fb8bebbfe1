import numpy as np
import pytest
from scipy import optimize, signal

from rig.restore.solvers import conjugate_gradient, fit_kernel, kernel_equations


@pytest.mark.parametrize("precondition", [None, lambda residual: residual / 30])
def test_conjugate_gradients_solve_a_system(precondition):
    rng = np.random.default_rng(0)
    root, truth = rng.normal(size=(30, 12)), rng.normal(size=12)
    matrix = root.T @ root
    found = conjugate_gradient(lambda x: matrix @ x, matrix @ truth, np.zeros(12), 50, precondition)
    np.testing.assert_allclose(found, truth, atol=1e-4)
    assert not conjugate_gradient(lambda x: matrix @ x, np.zeros(12), np.zeros(12), 5).any()


@pytest.mark.parametrize("size", [5, 51])
def test_a_lopsided_kernel_is_recovered(size):
    rng = np.random.default_rng(0)
    truth = rng.random((size, size)) ** 6
    truth /= truth.sum()
    sharp = np.pad(rng.normal(size=(120, 130)), size)
    found = fit_kernel(*kernel_equations(sharp, signal.fftconvolve(sharp, truth, "same"), size))
    np.testing.assert_allclose(found, truth, atol=1e-3 * truth.max())


def test_the_fit_agrees_with_dense_non_negative_least_squares():
    rng = np.random.default_rng(0)
    sharp = np.pad(rng.normal(size=(20, 20)).cumsum(0), 5)
    blurred = sharp + rng.normal(size=sharp.shape)
    columns = [signal.convolve2d(sharp, tap.reshape(5, 5), "same").ravel() for tap in np.eye(25)]
    expected = optimize.nnls(np.transpose(columns), blurred.ravel())[0]
    found = fit_kernel(*kernel_equations(sharp, blurred, 5), unit_sum=False)
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)
