"""Calibrate, capture, process and export a light field on the simulated rig."""

import rig

with rig.connect(simulated=True) as bench:
    rig.run_calibration(bench, "flat", grid="3x3")
    session = rig.capture(bench, "first-session", grid="3x3")

(result,) = rig.process(session)
print(result.load().views.shape)  # row, column, y, x, channel
rig.export(session, "png", "first-views")
