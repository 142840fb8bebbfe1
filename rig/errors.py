"""The refusals that users see. Each message is one line: the cause, then the cure."""


class RigError(Exception):
    """Input or circumstances that the product refuses, with nothing lost."""


class Cancelled(RigError):
    """The job was stopped on request, at a clean boundary."""
