"""The choices that shape a light-field result."""

from typing import Literal

from pydantic import Field, field_validator

from rig.limits import MAX_BLIND_KERNEL_SIDE
from rig.record import Record


class Parameters(Record):
    """What `process` was asked for.

    Attributes:
        kernel_size: the side of the blind kernel, odd; None lets the method choose.
        blur: one kernel for the picture ("uniform"), one for each depth, or whichever suits ("auto").
        crop: top, left, height and width in sensor pixels, for a quick look.
        drop: the shots to leave out, numbered from 1 as in the set's folder.
        accept_suspect: use frames that the capture flagged.
    """

    method: Literal["best", "paper"] = "best"
    deblur: bool = True
    kernel_size: int | None = Field(None, ge=3, le=MAX_BLIND_KERNEL_SIDE)
    blur: Literal["auto", "uniform", "depth"] = "auto"
    crop: tuple[int, int, int, int] | None = None
    drop: tuple[int, ...] = ()
    accept_suspect: bool = False

    @field_validator("kernel_size")
    @classmethod
    def _odd(cls, size: int | None) -> int | None:
        if size and size % 2 == 0:
            raise ValueError(f"a kernel needs a middle sample, so use {size + 1} or another odd size")
        return size

    def __str__(self) -> str:
        words = [
            self.method,
            not self.deblur and "not deblurred",
            self.kernel_size and f"kernel {self.kernel_size}",
            self.blur != "auto" and f"{self.blur} blur",
            self.crop and f"crop {','.join(map(str, self.crop))}",
            self.drop and f"without shot {','.join(map(str, self.drop))}",
            self.accept_suspect and "with suspect frames",
        ]
        return ", ".join(word for word in words if isinstance(word, str))
