"""A hardware-in-the-loop test of your own. Run it with pytest."""

import rig
from rig.testing import simulated_rig  # noqa: F401


def test_a_bump_is_caught(simulated_rig, tmp_path):  # noqa: F811
    simulator = simulated_rig(faults={"bump_px": (0, 1.5), "at_shot": 5})
    session = rig.capture(simulator.bench(), tmp_path / "session", shutter_s="1/25")
    shots = session.sets[0].record.shots
    assert [shot.verdict.fault for shot in shots[1:5]] == ["bump", "bump", "bump", None]
