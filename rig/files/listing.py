"""The pictures in a folder that people and other programs have also used."""

import unicodedata
from pathlib import Path

from rig.errors import RigError

RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "3fr arw cr2 cr3 crw dcr dng erf fff iiq k25 kdc mef mos mrw nef nrw orf pef raf raw rw2 "  # noqa: SIM905
    "rwl sr2 srf srw".split()
)
LOSSLESS_SUFFIXES = frozenset({".png", ".tif", ".tiff"})
PICTURE_SUFFIXES = RAW_SUFFIXES | LOSSLESS_SUFFIXES | {".jpg", ".jpeg"}


def list_pictures(folder: Path) -> list[Path]:
    """Return the pictures in natural name order, so `shot2` comes before `shot10`.

    Hidden files and sidecars are skipped. Where there are RAW files, the rest are their previews,
    as is a JPEG beside a PNG or TIFF of the same name.
    """
    from natsort import natsort_keygen

    if not folder.is_dir():
        raise RigError(f"{folder} is not a folder." if folder.exists() else f"{folder} does not exist.")
    found = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    ]
    lossless = {plain_name(path.stem) for path in found if path.suffix.lower() in LOSSLESS_SUFFIXES}
    pictures = [path for path in found if path.suffix.lower() in RAW_SUFFIXES] or [
        path
        for path in found
        if path.suffix.lower() in LOSSLESS_SUFFIXES or plain_name(path.stem) not in lossless
    ]
    if not pictures:
        raise RigError(f"{folder} holds no RAW, TIFF, PNG or JPEG pictures.")
    natural = natsort_keygen()
    return sorted(pictures, key=lambda path: (natural(plain_name(path.stem)), path.name))


def printable_name(path: Path) -> str:
    """Return a name that JSON can hold, even if it came from a system with another encoding."""
    return path.name.encode(errors="replace").decode()


def plain_name(name: str) -> str:
    """Return a name as it compares on any system: without letter case, and with accents in one form."""
    return unicodedata.normalize("NFC", name).casefold()
