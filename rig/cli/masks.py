"""`rig masks ...`: light-field mask sets, depth codes and gels."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli.console import progress_bar, require_new
from rig.errors import RigError
from rig.masks.schemes import Scheme
from rig.units import parse_grid, parse_numbers

if TYPE_CHECKING:
    from rig.arrays import Floats
    from rig.masks.grid import Grid
    from rig.masks.light import RigModel
    from rig.masks.maskset import MaskSet

commands = typer.Typer()
group = typer.Typer(help="Make, score and design masks.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(group, name="masks")


class Kind(StrEnum):
    DEFAULT = "default"
    SCAN = "scan"
    PAPER = "paper"
    CODE = "code"
    PAIR = "pair"


Source = Annotated[Path, typer.Argument(help="A CSV file, a picture, or a folder of pictures.")]
Codes = Annotated[str, typer.Argument(help="pair or single for the default codes, or a mask file or folder.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A new .csv file, .png file or folder.")]
GridShape = Annotated[str, typer.Option(help="Rows x columns of cells.")]
CellPx = Annotated[int | None, typer.Option(help="A cell's side in LCD pixels. [default: to fit 30 x 30]")]
Greys = Annotated[bool, typer.Option("--greys", help="Use the panel's two grey levels too.")]
Seed = Annotated[int, typer.Option(min=0)]
Nominal = Annotated[bool, typer.Option("--nominal", help="Ignore this rig's settings and calibration.")]
Sim = Annotated[bool, typer.Option("--sim", help="Use the simulated rig's calibration.")]
FocusM = Annotated[float | None, typer.Option(help="The focus distance. [default: from the settings]")]
Depths = Annotated[
    str | None,
    typer.Option(help="NEAR,FAR,COUNT in metres, or a file of distances. [default: up to 23 px of blur]"),
]


@group.command()
def make(
    output: Output,
    kind: Annotated[Kind, typer.Argument(help="code and pair are the depth codes.")] = Kind.DEFAULT,
    grid: Annotated[str | None, typer.Option(help="Rows x columns of cells. [default: 3x3]")] = None,
    cell_px: CellPx = None,
) -> None:
    """Write a ready-made set."""
    from rig.files.masksets import placed_grid
    from rig.masks import codes, sets
    from rig.masks.maskset import MaskSet

    require_new(output)
    shape = parse_grid(grid or "3x3")
    if kind in (Kind.CODE, Kind.PAIR):
        made = codes.single_code() if kind is Kind.CODE else codes.code_pair()
        shape, values = made.grid.shape, made.values
    elif kind is Kind.PAPER:
        shape, values = (3, 3), sets.paper_set()
    else:
        values = (sets.scan_set if kind is Kind.SCAN else sets.default_set)(*shape)
    if grid and parse_grid(grid) != shape:
        raise RigError(f"The {kind} set is for a {shape[0]}x{shape[1]} grid; leave out --grid.")
    _save(MaskSet(placed_grid(*shape, cell_px), values), output)


@group.command()
def convert(source: Source, output: Output, cell_px: CellPx = None) -> None:
    """Turn a CSV file into pictures of the panel, or pictures into a CSV file."""
    from rig.files.masksets import load_mask_set

    require_new(output)
    _save(load_mask_set(source, cell_px), output)


@group.command()
def score(source: Source, cell_px: CellPx = None, nominal: Nominal = False, sim: Sim = False) -> None:
    """Score a light-field set against one cell at a time. A singular set exits with 1."""
    from rig.files.masksets import load_mask_set

    _print_set_score(load_mask_set(source, cell_px), _rig(nominal, sim))


@group.command()
def optimise(
    output: Output,
    grid: GridShape = "3x3",
    shots: Annotated[int | None, typer.Option(help="[default: one for each cell]")] = None,
    cell_px: CellPx = None,
    greys: Greys = False,
    restarts: Annotated[int, typer.Option(min=0, max=1000, help="Random starting sets to try.")] = 8,
    seed: Seed = 0,
    nominal: Nominal = False,
    sim: Sim = False,
) -> None:
    """Search for the light-field set with the least view noise on this rig."""
    from rig.files.masksets import placed_grid
    from rig.masks.search import best_set

    placed, rig = placed_grid(*parse_grid(grid), cell_px), _rig(nominal, sim)
    count = placed.cells if shots is None else shots
    _require_savable(output, placed, count)
    with progress_bar() as progress:
        masks = best_set(placed, count, rig, greys=greys, restarts=restarts, seed=seed, progress=progress)
    _save(masks, output)
    _print_set_score(masks, rig)


@group.command()
def score_codes(
    codes: Codes = "pair",
    scheme: Annotated[Scheme | None, typer.Option(help="[default: every exposure used whole]")] = None,
    depths: Depths = None,
    focus_m: FocusM = None,
    cell_px: CellPx = None,
    nominal: Nominal = False,
    sim: Sim = False,
) -> None:
    """Score depth codes: the depths most easily confused, the reconstruction error and the light passed."""
    masks = read_codes(codes, cell_px)
    if scheme and len(masks) != scheme.masks:
        raise RigError(f"The {scheme} scheme takes {scheme.masks} masks, and {codes} has {len(masks)}.")
    _print_code_score(masks, _rig(nominal, sim, focus_m, needs_focus=True), read_depths(depths), scheme)


@group.command()
def design_codes(
    output: Output,
    scheme: Annotated[Scheme, typer.Argument()] = Scheme.PAIR,
    grid: GridShape = "6x6",
    depths: Depths = None,
    focus_m: FocusM = None,
    cell_px: CellPx = None,
    greys: Greys = False,
    trials: Annotated[int, typer.Option(min=1, help="Codes to score.")] = 1500,
    seed: Seed = 0,
    nominal: Nominal = False,
    sim: Sim = False,
) -> None:
    """Search for depth codes for this lens, panel and sensor."""
    from rig.files.masksets import placed_grid
    from rig.masks.code_search import design_codes

    placed, depths_m = placed_grid(*parse_grid(grid), cell_px), read_depths(depths)
    rig = _rig(nominal, sim, focus_m, needs_focus=True)
    _require_savable(output, placed, scheme.masks)
    with progress_bar() as progress:
        masks = design_codes(
            scheme, placed, rig, depths_m, greys=greys, trials=trials, seed=seed, progress=progress
        )
    _save(masks, output)
    _print_code_score(masks, rig, depths_m, scheme)


@group.command()
def predict(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
    codes: Codes = "pair",
    depths: Depths = None,
    focus_m: FocusM = None,
    cell_px: CellPx = None,
    nominal: Nominal = False,
    sim: Sim = False,
) -> None:
    """Predict each code's PSF bank by wave optics, for frames with the opaque frame subtracted."""
    from rig.files.banks import save_banks
    from rig.masks.wave import predict_banks

    require_new(output)
    masks, rig = read_codes(codes, cell_px), _rig(nominal, sim, focus_m, needs_focus=True)
    with progress_bar() as progress:
        banks = predict_banks(masks, rig, read_depths(depths), progress)
    for bank, path in zip(banks, save_banks(banks, output), strict=True):
        print(f"Wrote {path}: {len(bank)} depths from {bank.depths_m[0]:.3g} to {bank.depths_m[-1]:.3g} m")


@group.command()
def gels(
    spectra: Annotated[Path, typer.Argument(help="A table of wavelengths, with a column for each gel.")],
    sensor: Annotated[Path, typer.Option(help="A table of the red, green and blue sensitivities.")],
    lamp: Annotated[Path | None, typer.Option(help="The light's spectrum. [default: flat]")] = None,
    surface: Annotated[Path | None, typer.Option(help="The scene's reflectance. [default: flat]")] = None,
    pinhole: Annotated[
        list[str] | None, typer.Option(help="A gel over the pinhole; repeat to stack.")
    ] = None,
    code: Annotated[list[str] | None, typer.Option(help="A gel over the code; repeat to stack.")] = None,
    area_ratio: Annotated[float, typer.Option(help="The code's open area over the pinhole's.")] = 42,
    layers: Annotated[int, typer.Option(min=1, max=8, help="The thickest stack to try.")] = 3,
) -> None:
    """Give each gel's transmission, and the white balance of a pinhole beside a code.

    Without --pinhole or --code, the best stacks are searched for.
    """
    from rig.files.gels import read_gel_bench, read_gels

    bench, known = read_gel_bench(sensor, lamp, surface), read_gels(spectra)
    print_table(["Gel", "Red", "Green", "Blue"], ([gel.name, *bench.transmission([gel])] for gel in known))
    if pinhole or code:
        stacks = [read_gels(spectra, names or []) for names in (pinhole, code)]
        aperture = bench.aperture(stacks[0], stacks[1], area_ratio)
    else:
        aperture = bench.best_aperture(known, area_ratio, layers)
    print(f"\nOver the pinhole: {' + '.join(aperture.pinhole_gels) or 'nothing'}")
    print(f"Over the code: {' + '.join(aperture.code_gels) or 'nothing'}\n")
    rows = [
        ["Light through the pinhole", *aperture.light[0]],
        ["Light through the code", *aperture.light[1]],
        ["Share from the intended opening", *aperture.purity],
        ["White-balance gain", *aperture.white_balance],
    ]
    print_table(["", "Red", "Green", "Blue"], rows)


def read_codes(codes: str, cell_px: int | None = None) -> "MaskSet":
    from rig.files.masksets import load_mask_set, placed_grid
    from rig.masks.codes import CODE_GRID, code_pair, single_code
    from rig.masks.maskset import MaskSet

    if codes not in ("pair", "single"):
        return load_mask_set(Path(codes), cell_px)
    masks = code_pair() if codes == "pair" else single_code()
    return MaskSet(placed_grid(*CODE_GRID.shape, cell_px), masks.values)


def read_depths(depths: str | None) -> "Floats | None":
    from rig.files.measurements import read_distances_m
    from rig.masks.wave import spaced_depths

    if depths is None:
        return None
    if "," not in depths or Path(depths).exists():
        return read_distances_m(Path(depths))
    near_m, far_m, count = parse_numbers(depths, "NEAR,FAR,COUNT")
    if count % 1:
        raise RigError(f"The count in NEAR,FAR,COUNT must be a whole number, not {count:g}.")
    return spaced_depths(near_m, far_m, int(count))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [
        header,
        *([f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _rig(nominal: bool, sim: bool, focus_m: float | None = None, needs_focus: bool = False) -> "RigModel":
    from rig.masks.present import present_rig

    rig, source = present_rig(nominal=nominal, simulated=sim, focus_m=focus_m, needs_focus=needs_focus)
    print(source)
    return rig


def _require_savable(output: Path, grid: "Grid", count: int) -> None:
    """Refuse before a search, so that its result is not lost."""
    from rig.files.masksets import check_destination

    require_new(output)
    check_destination(output, grid, count)


def _save(masks: "MaskSet", output: Path) -> None:
    from rig.files.masksets import save_mask_set

    save_mask_set(masks, output)
    print(f"Wrote {output}: {len(masks)} mask{'s' * (len(masks) > 1)} of {masks.grid}")


def _print_set_score(masks: "MaskSet", rig: "RigModel") -> None:
    from rig.masks.scoring import score_set

    score = score_set(masks, rig)
    if score.singular:
        raise RigError(score.verdict)
    print(
        f"Rank {score.rank} for {score.views} views; condition {score.condition:.3g}; light {score.light:.0%}"
    )
    rows = [
        ["This set", score.view_noise],
        ["One cell at a time", score.scan_noise],
        [f"One cell at a time, {score.metered_scan_time:.1f} times the shutter", score.metered_scan_noise],
    ]
    print_table(["", "View noise (white is 1)"], rows)
    print(score.verdict)


def _print_code_score(
    masks: "MaskSet", rig: "RigModel", depths_m: "Floats | None", scheme: Scheme | None
) -> None:
    from rig.masks.code_scoring import score_codes
    from rig.masks.wave import blur_px, tells_sides

    score = score_codes(masks, rig, depths_m, scheme.channels if scheme else None)
    rows = [
        [
            f"{depth_m:.3f}",
            f"{abs(blur_px(masks.grid, rig.optics, depth_m)):.1f}",
            f"{rival_m:.3f}",
            nats,
            error,
        ]
        for depth_m, rival_m, nats, error in zip(score.depths_m, *score.rivals, score.errors, strict=True)
    ]
    print_table(["Depth (m)", "Blur (px)", "Most like (m)", "KL (nats)", "RMS error"], rows)
    near_m, far_m = score.worst_pair_m
    print(f"Worst pair: {near_m:.3f} and {far_m:.3f} m, {score.worst_divergence:.3g} nats in 32 x 32 px")
    print(
        f"Reconstruction error {score.error:.3g}; light {', '.join(f'{share:.0%}' for share in score.light)}"
    )
    if not tells_sides(masks):
        print("These codes cannot tell nearer than focus from farther; keep the scene on one side.")
