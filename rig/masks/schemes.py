"""The ways of using depth codes."""

from enum import StrEnum


class Scheme(StrEnum):
    SINGLE = "single"
    PAIR = "pair"
    """Two whole exposures."""
    PER_CHANNEL = "per-channel"
    """Red and blue through the first mask, green through the second."""
    PINHOLE = "pinhole"
    """Red and green through a pinhole, which is the first mask; blue through the second."""

    @property
    def masks(self) -> int:
        return 1 if self is Scheme.SINGLE else 2

    @property
    def channels(self) -> tuple[int, int, int] | None:
        """The mask that red, green and blue each come from, or None where exposures are used whole."""
        return {Scheme.PER_CHANNEL: (0, 1, 0), Scheme.PINHOLE: (0, 0, 1)}.get(self)
