"""Measure kernels from pictures of the printed target at one distance."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from rig import bayer
from rig.arrays import Flags, Floats
from rig.calibrate import psf_register, psf_target
from rig.errors import RigError
from rig.picture import Picture, Region
from rig.progress import UNWATCHED, Progress
from rig.restore.operators import apply_spectrum, central_taps, convolve, fast_shape, kernel_spectrum
from rig.restore.solvers import fit_kernel

LARGEST_SIDE = 101
_FIRST_SIDE = 33
_TAIL_PX = 10
_REGION_PX = 560
_HELD_OUT_SHARE = 0.3
_MOST_CLIPPED = 0.01
_SAMPLES_PER_TAP = 3
_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], float)
_BENDING = cv2.filter2D(np.pad(_LAPLACIAN, 1), -1, _LAPLACIAN, borderType=cv2.BORDER_CONSTANT)


@dataclass(frozen=True)
class Measurement:
    """What the pictures at one distance gave.

    Attributes:
        kernels: (codes, 3, K, K), non-negative, each summing to 1.
        cell_px: the size of the target's fine cells in the picture, which falls as one over distance.
        misfit: the worst channel's residual over its signal, both as root mean squares.
        held_out: for each code, a part of the target that the fit never saw.
    """

    kernels: Floats
    cell_px: float
    misfit: float
    held_out: tuple[Picture, ...]


class _Fit(NamedTuple):
    kernel: Floats
    misfit: float
    evenly_lit: Floats


def measure(
    coded: Sequence[Picture], reference: Picture | None = None, progress: Progress = UNWATCHED
) -> Measurement:
    """Register the target and fit a kernel for each code and colour.

    Registration cannot tell a shifted kernel from a shifted target, so it is done once, on `reference`, a
    picture through a centred opening. With none, the origin is the mean centre of the codes' kernels.
    """
    if len({(picture.pixels.shape, picture.pattern) for picture in [*coded, reference or coded[0]]}) > 1:
        raise RigError(
            "The pictures at one distance differ in size or kind; take them with one camera setting."
        )
    guides = [reference] if reference else coded
    progress.report(0, "Finding the target")
    homography = psf_register.locate(_grey(guides))
    region = _region(homography, coded[0].shape)
    homography = _shift(-region.left, -region.top) @ homography
    progress.report(0.1, "Registering the target")
    homography, side = _register(homography, _grey([guide.crop(region) for guide in guides]), progress)
    coded = [picture.crop(region) for picture in coded]
    sharp = psf_target.render(homography, coded[0].shape)
    split = round(region.width * (1 - _HELD_OUT_SHARE))
    fitted = _inside(homography, sharp.shape, side // 2) & (np.arange(region.width) < split)
    fits = [
        _fit(sharp, *_channel(picture, colour, fitted), side)
        for picture in progress.part(0.4, 1).track(coded, "Fitting kernels")
        for colour in range(3)
    ]
    spare = Region(0, split, region.height, region.width - split)
    return Measurement(
        np.reshape([fit.kernel for fit in fits], (len(coded), 3, side, side)),
        psf_target.cell_px(homography),
        max(fit.misfit for fit in fits),
        tuple(copy.deepcopy(picture.crop(spare)) for picture in coded),  # copied, to free the whole frames
    )


def core(kernel: Floats) -> tuple[Floats, float]:
    """Return the centre (down, across) of a kernel's bright part, and the side of a square as spread out."""
    weights = np.maximum(kernel - 0.1 * kernel.max(), 0).ravel()
    places = np.indices(kernel.shape).reshape(2, -1) - len(kernel) // 2
    spread = np.trace(np.cov(places, aweights=weights, ddof=0))
    return np.average(places, axis=1, weights=weights), float(np.sqrt(6 * spread + 1))


def _register(homography: Floats, grey: Floats, progress: Progress) -> tuple[Floats, int]:
    """Alternate between the homography and a kernel for all colours; return it and the support needed."""
    for blur_cells in (8, 4):
        model = psf_target.render(homography, grey.shape)
        model = cv2.GaussianBlur(model, (0, 0), blur_cells * psf_target.cell_px(homography))
        smooth = cv2.GaussianBlur(grey, (0, 0), blur_cells / 2 * psf_target.cell_px(homography))
        homography = psf_register.refine(homography, smooth, model, _inside(homography, grey.shape, 8))
    side, settled = _FIRST_SIDE, 0
    while settled < 2:
        progress.check()
        sharp, usable = psf_target.render(homography, grey.shape), _inside(homography, grey.shape, side // 2)
        fit = _fit(sharp, grey, usable, side, rounds=3)
        centre = core(fit.kernel)[0]
        bright = np.argwhere(cv2.blur(fit.kernel, (3, 3)) > 0.1 * cv2.blur(fit.kernel, (3, 3)).max())
        needed = 2 * (round(np.abs(bright - side // 2 - centre).max()) + _TAIL_PX) + 1
        if needed > LARGEST_SIDE:
            raise RigError(f"The blur needs a kernel over {LARGEST_SIDE} px wide; stay closer to focus.")
        homography = psf_register.refine(homography, fit.evenly_lit, convolve(sharp, fit.kernel), usable)
        homography = _shift(centre[1], centre[0]) @ homography
        settled += needed <= side + _TAIL_PX
        side = max(side, needed)
    return homography, side


def _fit(sharp: Floats, blurred: Floats, seen: Flags, side: int, rounds: int = 8) -> _Fit:
    """Fit `blurred = lighting * (1 + kernel * sharp)` on the seen pixels, with smooth unknown lighting.

    The normal equations of a mosaic's sites are only roughly a convolution, so each round solves the rough
    ones for the exact residual, which converges on the exact answer.
    """
    if seen.sum() < _SAMPLES_PER_TAP * side**2:
        raise RigError(
            f"Too little of the target is in view for {side} px kernels; centre it or print it larger."
        )
    plane = fast_shape(sharp.shape)
    sharp = sharp - sharp[seen].mean()
    spectrum = fft.rfft2(sharp, plane)
    auto = central_taps(fft.irfft2(np.abs(spectrum) ** 2, plane), 2 * side - 1)
    auto *= 1.3 * np.sum(sharp[seen] ** 2) / auto.max()  # overstating the curvature damps the rounds
    rows, cols = np.nonzero(seen)
    samples, terms = blurred[rows, cols], _lighting_terms(sharp.shape, rows, cols)
    kernel, model = np.zeros((side, side), np.float32), np.zeros_like(samples)
    for done in range(rounds + 1):
        lit = terms * (1 + model[:, None])
        weights = np.linalg.solve(lit.T @ lit, lit.T @ samples)
        lighting = terms @ weights
        if lighting.min() <= 0:
            raise RigError(
                "Part of the target is black in one colour; give it more light or a longer exposure."
            )
        residual = np.zeros(plane, np.float32)
        residual[rows, cols] = samples / lighting - 1 - model
        variance = np.mean(residual[rows, cols] ** 2)
        if done == rounds:
            break
        cross = central_taps(apply_spectrum(residual, spectrum.conj()), side)
        cross += cv2.filter2D(kernel, -1, auto, borderType=cv2.BORDER_CONSTANT)
        # Early rounds are held smooth: a comb between the mosaic's sites would take many to remove.
        stiffness = max(variance / _roughness(kernel) if done else 0, auto.max() / 5**done)
        smoothing = stiffness * np.pad(_BENDING, side - 3)
        step = fit_kernel(auto + smoothing, cross, start=kernel, unit_sum=False, iterations=180) - kernel
        change = fft.irfft2(spectrum * kernel_spectrum(step, plane), plane)[rows, cols]
        bend = cv2.filter2D(step, -1, smoothing, borderType=cv2.BORDER_CONSTANT)
        descent = change @ residual[rows, cols] - np.sum(bend * kernel)
        length = np.clip(descent / (change @ change + np.sum(bend * step) + 1e-30), 0, 1)
        kernel, model = kernel + np.float32(length) * step, model + np.float32(length) * change
        if not kernel.any():
            raise RigError("The picture does not show the target; check that nothing moved between shots.")
    evenly_lit = np.ones_like(blurred)
    evenly_lit[rows, cols] = samples / lighting
    return _Fit(kernel / kernel.sum(), float(np.sqrt(variance) / model.std()), evenly_lit)


def _roughness(kernel: Floats) -> float:
    """The variance of the kernel's Laplacian, over the taps that carry the light."""
    return float(np.sum(cv2.filter2D(kernel, -1, _LAPLACIAN) ** 2) * np.sum(kernel**2) / kernel.sum() ** 2)


def _lighting_terms(shape: tuple[int, ...], rows: np.ndarray, cols: np.ndarray) -> Floats:
    down, across = (
        np.polynomial.legendre.legvander(2 * at / side - 1, 3)
        for at, side in zip((rows, cols), shape, strict=True)
    )
    return np.stack([down[:, i] * across[:, j] for i in range(4) for j in range(4 - i)], axis=1)


def _channel(picture: Picture, colour: int, fitted: Flags) -> tuple[Floats, Flags]:
    band = min(colour, picture.pixels.shape[2] - 1)
    seen = (
        fitted & (bayer.site_colours(picture.pattern, picture.shape) == colour) if picture.pattern else fitted
    )
    clipped = picture.clipped[..., band] & seen
    if clipped.sum() > _MOST_CLIPPED * seen.sum():
        raise RigError(f"{clipped.sum() / seen.sum():.0%} of the target is clipped; shorten the exposure.")
    return picture.pixels[..., band], seen & ~clipped


def _grey(pictures: Sequence[Picture]) -> Floats:
    total = np.sum([picture.pixels.mean(axis=2) for picture in pictures], axis=0)
    return cv2.GaussianBlur(total, (3, 3), 0) if pictures[0].pattern else total  # nulls the Bayer pattern


def _region(homography: Floats, shape: tuple[int, int]) -> Region:
    """The middle of the part of the target that is in view."""
    corners = psf_target.project(homography, psf_target.CELLS * np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]))
    # The inner two corners on each axis bound a rectangle that a slightly turned target still covers.
    inner = np.sort(corners[:, ::-1], axis=0)[1:3].clip(0, shape)
    size = np.minimum(inner[1] - inner[0], _REGION_PX).astype(int)
    if size.min() < 4 * _FIRST_SIDE:
        raise RigError(
            "The target is too small or too tilted in the picture; hang it square, or print it larger."
        )
    return Region(*(inner.mean(axis=0) - size / 2).astype(int).tolist(), *size.tolist())


def _inside(homography: Floats, shape: tuple[int, ...], margin_px: int) -> Flags:
    """The pixels whose whole neighbourhood is both on the target and in the picture."""
    whole = np.ones(psf_target.pattern().shape, np.uint8)
    covered = cv2.warpPerspective(whole, homography, shape[::-1], flags=cv2.INTER_NEAREST)
    return cv2.erode(covered, np.ones((2 * margin_px + 1,) * 2, np.uint8), borderValue=0) > 0


def _shift(across_px: float, down_px: float) -> Floats:
    return np.array([[1, 0, across_px], [0, 1, down_px], [0, 0, 1.0]])
