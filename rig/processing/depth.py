"""Depth from a session's coded shots, or from picture files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rig.depth.options import ThesisOptions
from rig.depth.result import DepthResult
from rig.depth.strokes import Stroke
from rig.errors import RigError
from rig.files.depth_maps import DEPTH_SIDECAR, DepthSidecar, read_depth, write_depth
from rig.files.json import read_json
from rig.files.output import filling, require_free
from rig.files.pictures import Curve
from rig.folders import AnyPath
from rig.processing.cache import digest
from rig.processing.coded import DepthInputs, Sources, depth_inputs, session_of
from rig.processing.results import RESULTS
from rig.processing.sets import sets_of_kind
from rig.progress import UNWATCHED, Progress
from rig.store.documents import member
from rig.version import VERSION


@dataclass(frozen=True)
class StoredDepth:
    """A folder of depth files."""

    folder: Path
    sidecar: DepthSidecar

    @classmethod
    def open(cls, folder: Path) -> "StoredDepth":
        return cls(folder, read_json(folder / DEPTH_SIDECAR, DepthSidecar))

    def load(self) -> DepthResult:
        return read_depth(self.folder, self.sidecar)


def process_depth(
    sources: Sources,
    output: AnyPath | None = None,
    *,
    psf: Sequence[AnyPath] = (),
    method: str = "best",
    smoothing: bool = True,
    strokes: Sequence[Stroke] = (),
    thesis: ThesisOptions = ThesisOptions(),  # noqa: B008
    curve: Curve | None = None,
    bayer: str | None = None,
    crop: Sequence[int] | None = None,
    set_number: int | None = None,
    accept_suspect: bool = False,
    focal_length_px: float | None = None,
    progress: Progress = UNWATCHED,
) -> list[StoredDepth]:
    """Estimate depth and write it to `output`, or by default among a session's results.

    `sources` is a session, or one picture for each code. Several coded sets get a subfolder each.
    `depth_inputs` and `estimate_depth` explain the other choices.
    """
    from rig.depth.estimate import estimate_depth

    session = session_of(sources)
    numbers = [each.number for each in sets_of_kind(session, "coded", set_number)] if session else [0]
    choices = {"method": method, "smoothing": smoothing, "strokes": [asdict(stroke) for stroke in strokes]}
    choices |= {"crop": crop, "accept_suspect": accept_suspect, "curve": curve, "bayer": bayer}
    choices |= {"thesis": asdict(thesis)} if method == "thesis" else {}
    stored = []
    for index, number in enumerate(numbers):
        part = progress.part(index / len(numbers), (index + 1) / len(numbers))
        inputs = depth_inputs(
            session or sources,
            psf=psf,
            curve=curve,
            bayer=bayer,
            crop=crop,
            set_number=number or None,
            accept_suspect=accept_suspect,
            focal_length_px=focal_length_px,
            progress=part.part(0, 0.05),
        )
        if output is not None:
            folder = Path(output, f"set{number:04}" if len(numbers) > 1 else "")
        elif session:
            key = digest(VERSION, inputs.source, inputs.checksums, choices)[:8]
            folder = member(session.folder, RESULTS, f"depth{number}-{method}{'-crop' if crop else ''}-{key}")
        else:
            raise RigError("Name a folder for the result with -o.")
        require_free(folder, "depth", inputs.source)
        result = estimate_depth(
            inputs.pictures,
            inputs.banks,
            method=method,
            smoothing=smoothing,
            strokes=strokes,
            thesis=thesis,
            progress=part.part(0.05, 0.92),
        )
        stored.append(save_depth(result, inputs, folder, choices, part.part(0.92, 1)))
    return stored


def save_depth(
    result: DepthResult,
    inputs: DepthInputs,
    output: AnyPath,
    choices: dict[str, object],
    progress: Progress = UNWATCHED,
) -> StoredDepth:
    """Write every depth format. `choices` is recorded as how the result was made."""
    made_with: dict[str, object] = {"version": VERSION, "parameters": choices, "checksums": inputs.checksums}
    result = replace(result, notes=tuple(dict.fromkeys((*inputs.notes, *result.notes))))
    with filling(Path(output), "depth", inputs.source) as scratch:
        write_depth(result, scratch, inputs.description, made_with, progress)
    return StoredDepth.open(Path(output))


def list_depth_results(session_folder: Path, set_number: int | None = None) -> list[StoredDepth]:
    """Return the depth results kept in a session, newest first."""
    sidecars = (session_folder / RESULTS).glob(f"depth{set_number or '*'}-*/{DEPTH_SIDECAR}")
    newest_first = sorted(sidecars, key=lambda path: path.stat().st_mtime, reverse=True)
    return [StoredDepth.open(path.parent) for path in newest_first]
