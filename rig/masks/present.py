"""What is known of this user's rig without opening a device: its settings and newest calibrations."""

from rig.errors import RigError
from rig.files.validation import validate
from rig.geometry import Optics, PanelResponse, SensorNoise
from rig.masks.light import RigModel
from rig.settings import load_settings
from rig.store.calibrations import Library


def present_rig(
    *, nominal: bool = False, simulated: bool = False, focus_m: float | None = None, needs_focus: bool = False
) -> tuple[RigModel, str]:
    """Return the rig to judge masks for, and a line that says which of its figures are measured."""
    library = Library.of_user(simulated=simulated)
    flat = None if nominal else next(library.passed("flat"), None)
    sensor = None if nominal else next(library.passed("sensor"), None)
    lens: dict[str, object] = {}
    if flat and flat.conditions.f_number:
        lens["f_number"] = flat.conditions.f_number
    if not (nominal or simulated):
        settings = load_settings()
        focus_m = settings.lens.focus_m if focus_m is None else focus_m
        lens |= {"focal_length_mm": settings.lens.focal_length_mm, "pixel_um": settings.camera.pixel_um}
        lens["panel_turned"] = settings.lcd.orientation % 2 == 1
    if focus_m is not None:
        lens["focus_m"] = focus_m
    elif needs_focus and not simulated:
        raise RigError(
            "Blur depends on the focus distance; pass --focus-m, or set lens.focus_m in the settings."
        )
    optics = validate(Optics, lens, "The lens")
    if optics.focus_m * 1000 <= optics.focal_length_mm:
        raise RigError(f"No lens focuses within its focal length; give metres, not {optics.focus_m:g}.")
    panel = flat.flat.response if flat and flat.flat else PanelResponse()
    noise = sensor.noise if sensor and sensor.noise else SensorNoise()
    parts = [
        f"{name}: measured {record.created:%Y-%m-%d}." if record else f"{name}: nominal."
        for name, record in (("Panel", flat), ("Sensor noise", sensor))
    ]
    if needs_focus:
        parts.append(
            f"Lens: {optics.focal_length_mm:g} mm focused at {optics.focus_m:g} m, {optics.pixel_um:g} um pixels."
        )
    return RigModel(optics, panel, noise), " ".join(parts)
