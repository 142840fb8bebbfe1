"""`rig render`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rig.cli.console import progress_bar
from rig.cli.options import Linear, Mirror, SetNumber, Source, Srgb
from rig.errors import RigError
from rig.units import parse_numbers

commands = typer.Typer()


@commands.command()
def render(
    source: Source,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png or .gif to look at, or a float .tif.")
    ],
    focus_at: Annotated[
        list[str] | None,
        typer.Option(metavar="Y,X", help="Focus on this pixel; repeat it to tilt the focus."),
    ] = None,
    focus_m: Annotated[float | None, typer.Option(help="Focus at this distance.")] = None,
    focus_px: Annotated[float | None, typer.Option(help="Focus at this disparity.")] = None,
    stack: Annotated[
        int | None, typer.Option(help="This many focuses, far to near, as .tif or .gif.")
    ] = None,
    aperture: Annotated[float, typer.Option(min=0, max=1, help="From a pinhole (0) to all views (1).")] = 1.0,
    view: Annotated[
        str | None,
        typer.Option(metavar="ROW,COLUMN", help="The viewpoint, from 0; it may lie between views."),
    ] = None,
    slice_y: Annotated[int | None, typer.Option(help="An epipolar slice along this row of pixels.")] = None,
    slice_x: Annotated[int | None, typer.Option(help="An epipolar slice down this column of pixels.")] = None,
    no_marks: Annotated[bool, typer.Option("--no-marks", help="Leave invalid pixels unpainted.")] = False,
    set_number: SetNumber = None,
    linear: Linear = False,
    srgb: Srgb = False,
    mirror: Mirror = None,
) -> None:
    """Save a refocused picture, focal stack, view or epipolar slice; by default, a sheet of all views."""
    from rig.files.pictures import chosen_curve
    from rig.processing.opening import open_light_field
    from rig.processing.rendering import PictureMaker

    choices = sum(
        choice is not None for choice in (focus_at or None, focus_m, focus_px, stack, slice_y, slice_x)
    )
    if choices > 1 or (view and (stack, slice_y, slice_x) != (None, None, None)):
        raise RigError(
            "Ask for one picture: a focus (with a --view if you like), a stack, a view or a slice."
        )
    points = [parse_numbers(point, "Y,X") for point in focus_at or ()]
    row, col = parse_numbers(view, "ROW,COLUMN") if view else (0, 0)
    with progress_bar() as progress:
        curve = chosen_curve(linear, srgb)
        opened = open_light_field(
            source, set_number=set_number, curve=curve, mirror=mirror, disparity=False, progress=progress
        )
        maker = PictureMaker(replace(opened, mark_invalid=not no_marks))
        focus = maker.focus_on(points) if points else focus_px if focus_m is None else maker.focus_at(focus_m)
        if focus is not None:
            maker.save_refocused(output, focus, aperture, (row, col) if view else None)
        elif stack is not None:
            maker.save_stack(output, stack, aperture, progress)
        elif view:
            maker.save_view(output, row, col)
        elif choices:
            maker.save_slice(output, y=slice_y, x=slice_x)
        else:
            maker.save_sheet(output)
    print(f"Saved {output}.")
