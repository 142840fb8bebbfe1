"""Telling picture formats by content, and what the TIFF container says of itself.

Most RAW formats are TIFF containers whose first picture is only a thumbnail.
"""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import tifffile

from rig.errors import RigError

Format = Literal["png", "jpeg", "tiff", "raw"]
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_EXPOSURE_TIME, _F_NUMBER, _ISO = 33434, 33437, 34855

# Damage is reported in one line by the refusal, so the library's own remarks stay off standard error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Settings(NamedTuple):
    shutter_s: float | None = None
    iso: float | None = None
    f_number: float | None = None

    @classmethod
    def from_exif(cls, tags: dict[int, Any]) -> "Settings":
        return cls(*(_positive(tags.get(code)) for code in (_EXPOSURE_TIME, _ISO, _F_NUMBER)))


def _positive(value: Any) -> float | None:
    try:
        number = value[0] / value[1] if isinstance(value, tuple) else float(value)
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return None
    return number if 0 < number < float("inf") else None


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Decoders raise errors of every type on a damaged file; turn each into a refusal."""
    try:
        yield
    except (RigError, MemoryError):
        raise
    except Exception as error:
        raise cut_off(name) from error


def cut_off(name: str) -> RigError:
    return RigError(f"{name} is cut off or damaged. Copy it again from the original.")


def picture_format(content: bytes, name: str) -> Format:
    """Whatever is not a PNG, JPEG or plain TIFF can only be read as a RAW."""
    if content.startswith(b"\x89PNG"):
        return "png"
    if content.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if not content.startswith(_TIFF_STARTS) or content[8:10] == b"CR":
        return "raw"
    with refusing_damage(name), tifffile.TiffFile(io.BytesIO(content)) as tiff:
        first = tiff.pages.first
        from_camera = "Make" in first.tags and bool(first.subifds or first.is_reduced or not first.shape)
        sensor_data = first.photometric in (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
        return "raw" if from_camera or sensor_data or "DNGVersion" in first.tags else "tiff"


def inspect_container(content: bytes, name: str) -> Settings:
    """Refuse a TIFF container whose pictures run past its end, and return its camera settings."""
    if not content.startswith(_TIFF_STARTS):
        return Settings()
    with refusing_damage(name), tifffile.TiffFile(io.BytesIO(content)) as tiff:
        first = tiff.pages.first
        for page in (*tiff.pages, *(first.pages or ())):
            if any(
                sum(part) > len(content) for part in zip(page.dataoffsets, page.databytecounts, strict=False)
            ):
                raise cut_off(name)
        tags = {code: first.tags.valueof(code) for code in (_EXPOSURE_TIME, _F_NUMBER, _ISO)}
        exif = first.tags.valueof("ExifTag", default={})
        named = {_EXPOSURE_TIME: "ExposureTime", _F_NUMBER: "FNumber", _ISO: "ISOSpeedRatings"}
        return Settings.from_exif({code: exif.get(key, tags[code]) for code, key in named.items()})
