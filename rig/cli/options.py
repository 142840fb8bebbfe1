"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Linear = Annotated[bool, typer.Option("--linear", help="Integer pictures hold linear light.")]
Srgb = Annotated[bool, typer.Option("--srgb", help="Integer pictures have the sRGB curve.")]
SetNumber = Annotated[int | None, typer.Option("--set", min=1, help="Only this set of the session.")]
Source = Annotated[
    Path, typer.Argument(help="A processed session, one of its results, or a folder of views.")
]
Mirror = Annotated[
    Literal["rows", "columns", "neither"] | None,
    typer.Option(help="For a folder of views: which order to reverse."),
]
Bayer = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="One-channel pictures are mosaics, such as RGGB.")
]
Crop = Annotated[
    str | None, typer.Option(metavar="TOP,LEFT,HEIGHT,WIDTH", help="Use only these sensor pixels.")
]
AcceptSuspect = Annotated[
    bool, typer.Option("--accept-suspect", help="Use shots that failed a check, or were never checked.")
]
