"""Refocused and shifted pictures, written beside a stored depth result."""

from collections.abc import Sequence

from rig import display
from rig.arrays import Floats
from rig.depth.render import refocus, shift_viewpoint
from rig.files import writers
from rig.files.output import filling
from rig.processing.depth import StoredDepth
from rig.progress import UNWATCHED, Progress


def write_depth_views(
    stored: StoredDepth,
    focus_m: Sequence[float] = (),
    blur_px: float = 15.0,
    shifts_px: Sequence[tuple[float, float]] = (),
    progress: Progress = UNWATCHED,
) -> None:
    """Write a linear TIFF and a PNG for each focus and each shift, in place of any written before."""
    result, description = stored.load(), stored.sidecar.description
    image, depth_m = result.all_in_focus, result.depth_m
    tone = display.Tone.fit(image, description.white_balance)
    with filling(stored.folder, "depth-views", "this depth result") as scratch:

        def write(name: str, view: Floats) -> None:
            writers.write_tiff(scratch / f"{name}.tif", view, description.label)
            shown = display.captioned(tone.show(view), description.label)
            writers.write_png(scratch / f"{name}.png", shown, description=description.label)

        for focus in focus_m:
            write(f"refocused_{focus:g}m", refocus(image, depth_m, focus, blur_px, progress))
        for down, right in progress.track(shifts_px, "Shifting the viewpoint"):
            write(f"shifted_{down:g}_{right:g}px", shift_viewpoint(image, depth_m, (down, right)))
