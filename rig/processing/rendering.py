"""Pictures made from a light field, saved as files.

A `.png` or `.gif` is for looking at, with one tone for the whole light field. A `.tif` is float and linear.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from rig import display
from rig.arrays import Flags, Floats, Integers
from rig.errors import RigError
from rig.files import writers
from rig.files.export import ANIMATION_SIDE, Export
from rig.lightfield.render import FocusPlane, Renderer, epipolar_slice
from rig.limits import MAX_DEPTHS
from rig.progress import UNWATCHED, Progress

_TIFF = (".tif", ".tiff")
_SHEET_SIDE = 2400
_SLICE_HEIGHT = 96
_SWEEP_S = 3.0


class PictureMaker:
    """Saves pictures of what `open_light_field` returned. No existing file is replaced."""

    def __init__(self, opened: Export) -> None:
        self._field, self._description, self._marks = opened.field, opened.description, opened.mark_invalid
        self._tone = display.Tone.fit(self._field.views, self._description.white_balance)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self._field.views, self._field.disparity, baseline_ratio=self._field.baseline_ratio)

    @cached_property
    def _valid(self) -> Flags:
        """A rendered pixel draws on many views, so it counts as valid only where all of them are."""
        return np.asarray(self._field.valid.all(axis=(0, 1)))

    def focus_on(self, points: Sequence[tuple[float, ...]]) -> FocusPlane:
        """Return the plane through what the centre view shows at these (y, x); two or more tilt it."""
        return FocusPlane.through([(y, x, self.renderer.disparity_at(y, x)) for y, x in points])

    def focus_at(self, distance_m: float) -> float:
        if self._description.geometry is None:
            raise RigError("The baseline and lens are not known, so focus by --focus-at or --focus-px.")
        return float(self._description.geometry.disparity_px(distance_m))

    def save_view(self, path: Path, row: float, col: float) -> None:
        _require_new(path, ".png", *_TIFF)
        self._save(path, self.renderer.view(row, col), self._valid)

    def save_refocused(
        self,
        path: Path,
        focus: float | FocusPlane,
        aperture: float = 1.0,
        centre: tuple[float, float] | None = None,
    ) -> None:
        _require_new(path, ".png", *_TIFF)
        self._save(path, self.renderer.refocus(focus, aperture, centre), self._valid)

    def save_slice(self, path: Path, *, y: int | None = None, x: int | None = None) -> None:
        """Save an epipolar slice. In a PNG, each view's line is thickened."""
        _require_new(path, ".png", *_TIFF)
        lines = epipolar_slice(self._field.views, y=y, x=x)
        valid = epipolar_slice(self._field.valid, y=y, x=x)  # type: ignore[arg-type]
        thickness = 1 if path.suffix.lower() in _TIFF else max(1, _SLICE_HEIGHT // len(lines))
        self._save(path, lines.repeat(thickness, axis=0), valid.repeat(thickness, axis=0).astype(bool))

    def save_sheet(self, path: Path) -> None:
        """Save all views side by side, as they lie on the grid."""
        _require_new(path, ".png")
        field, side = self._field, _SHEET_SIDE // max(self._field.grid)
        shown = [self._show(field.views[place], field.valid[place], side) for place in np.ndindex(field.grid)]
        self._save_png(path, display.contact_sheet(shown, field.grid[1]))

    def save_stack(
        self, path: Path, count: int, aperture: float = 1.0, progress: Progress = UNWATCHED
    ) -> None:
        """Save focuses from the scene's farthest part to its nearest, as a stack or a looping sweep."""
        _require_new(path, ".gif", *_TIFF)
        if not 2 <= count <= MAX_DEPTHS:
            raise RigError(f"A focal stack has 2 to {MAX_DEPTHS} pictures, not {count}.")
        focuses, label = np.linspace(*self.renderer.focus_range(), count).tolist(), self._description.label
        pictures = self.renderer.focal_stack(focuses, aperture, progress)
        if path.suffix.lower() in _TIFF:
            note = (
                f"Z is the focus, at disparities of {focuses[0]:.3f} to {focuses[-1]:.3f} px. {label}".strip()
            )
            writers.write_hyperstack(
                path, pictures, (1, count, *self._field.views.shape[2:]), np.float32, note
            )
            self._save_validity(path, self._valid)
        else:
            shown = [
                display.captioned(self._show(picture, self._valid, ANIMATION_SIDE), label)
                for picture in pictures
            ]
            writers.write_gif(path, shown + shown[-2:0:-1], _SWEEP_S / (2 * count), label)

    def _show(self, picture: Floats, valid: Flags, longest_side: int | None = None) -> Integers:
        shown = self._tone.show(display.shrink(picture, longest_side))
        return display.mark(shown, ~valid) if self._marks else shown

    def _save(self, path: Path, picture: Floats, valid: Flags) -> None:
        if path.suffix.lower() in _TIFF:
            writers.write_tiff(path, picture, self._description.label)
            self._save_validity(path, valid)
        else:
            self._save_png(path, self._show(picture, valid))

    def _save_png(self, path: Path, shown: Integers) -> None:
        label = self._description.label
        writers.write_png(path, display.captioned(shown, label), description=label)

    def _save_validity(self, path: Path, valid: Flags) -> None:
        if not valid.all():
            writers.write_png(_validity_path(path), valid * np.uint8(255), None)


def _validity_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.valid.png")


def _require_new(path: Path, *suffixes: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise RigError(f"{path} must end in {' or '.join(suffixes[:2])}.")
    for taken in filter(Path.exists, (path, _validity_path(path))):
        raise RigError(f"{taken} already exists. Choose another name.")
