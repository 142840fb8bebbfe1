"""What a driver raises. Each message is one line: the cause, then the cure."""


class DeviceError(Exception):
    """A device failed in a way that trying again will not mend."""


class DeviceNotFound(DeviceError):
    """Nothing answered, or a library or permission is missing."""


class TransientError(DeviceError):
    """A lost link, a hang, a busy device or a doubtful frame: calling again reconnects and may work."""


class PanelLost(TransientError):
    """A transient error of the LCD. Any other is the camera's."""


class Unsupported(DeviceError):
    """This device cannot do that."""
