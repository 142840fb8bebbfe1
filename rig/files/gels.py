"""Tables of spectra as gels, a sensor, a lamp and a surface."""

from collections.abc import Sequence
from pathlib import Path

from rig.errors import RigError
from rig.files.measurements import read_spectra
from rig.masks.gels import GelBench, Spectrum


def read_gels(path: Path, names: Sequence[str] | None = None) -> list[Spectrum]:
    """Return every column of the table, or those named, in any letter case."""
    spectra = read_spectra(path)
    curves = [
        Spectrum(name, spectra.wavelengths_nm, values)
        for name, values in zip(spectra.names, spectra.values.T, strict=True)
    ]
    by_name = {curve.name.casefold(): curve for curve in curves}
    for name in names or ():
        if name.casefold() not in by_name:
            raise RigError(f"{path} has no gel called {name}; it has {', '.join(spectra.names)}.")
    return curves if names is None else [by_name[name.casefold()] for name in names]


def read_gel_bench(sensor: Path, lamp: Path | None = None, surface: Path | None = None) -> GelBench:
    """The sensor's three columns may come in any order: they are told apart by their wavelengths."""
    channels = sorted(
        _columns(sensor, 3), key=lambda c: -(c.wavelengths_nm @ c.values) / (c.values.sum() or 1)
    )
    return GelBench(channels, *(_columns(path, 1)[0] if path else None for path in (lamp, surface)))


def _columns(path: Path, count: int) -> list[Spectrum]:
    curves = read_gels(path)
    if len(curves) != count:
        raise RigError(f"{path} has {len(curves)} columns beside the wavelengths, and needs {count}.")
    return curves
