import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.camera import spellings
from drivers.camera.spellings import Widget


@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        (spellings.shutter_s, "1/60", 1 / 60),
        (spellings.shutter_s, "10/13", 10 / 13),
        (spellings.shutter_s, "300/10", 30),
        (spellings.shutter_s, "0.3", 0.3),
        (spellings.shutter_s, "0,0400s", 0.04),
        (spellings.shutter_s, "Bulb", None),
        (spellings.shutter_s, "0/0", None),
        (spellings.shutter_s, "Unknown value 8015", None),
        (spellings.f_number, "f/5.6", 5.6),
        (spellings.f_number, "f/3,5", 3.5),
        (spellings.f_number, "11", 11),
        (spellings.f_number, "f/0", None),
        (spellings.iso, "6400", 6400),
        (spellings.iso, "Auto ISO", None),
        (spellings.percent, "60%", 60),
        (spellings.percent, "Low", None),
    ],
)
def test_values(reader, text, expected):
    assert reader(text) == expected


@given(st.text() | st.text("0123456789/.,sf %"))
def test_any_text_is_a_positive_number_or_nothing(text):
    for reader in spellings.READERS.values():
        number = reader(text)
        assert number is None or 0 < number < math.inf


@pytest.mark.parametrize(
    ("setting", "good", "bad", "words"),
    [
        ("program", "Manual", "AV", "turn it to M"),
        ("shutter_s", "2", "Bulb", "fixed time"),
        ("focus", "MF (selection)", "DMF", "Autofocus"),
        ("auto_iso", "Off", "On", "Auto ISO"),
        ("iso", "100", "Auto", "Auto ISO"),
        ("format", "cRAW + Smaller JPEG", "sRAW", "no RAW"),
        ("drive", "Timer 2 sec", "Selftimer 2s 3 Pictures", "single shot"),
        ("bracketing", "off", "+/- 1/3", "Bracketing"),
        ("noise_reduction", "Off", "On", "noise reduction"),
        ("stabiliser", "Off", "On", "stabiliser"),
    ],
)
def test_each_problem_is_named(setting, good, bad, words):
    assert spellings.problems({setting: Widget("", good)}) == []
    [problem] = spellings.problems({setting: Widget("", bad)})
    assert words in problem


def read_dump(path):
    """Return the settings in the output of `gphoto2 --list-all-config`."""
    widgets = {}
    for block in re.split(r"\n(?=/main/)", path.read_text(encoding="utf-8"))[1:]:
        name, current = block.split()[0].rpartition("/")[2], re.search(r"Current: (.*)", block)
        choices = tuple(re.findall(r"Choice: \d+ (.*)", block))
        widgets.setdefault(name, Widget(name, current[1] if current else "", choices))
    return {
        setting: widgets[name]
        for setting, names in spellings.WIDGET_NAMES.items()
        for name in reversed(names)
        if name in widgets
    }


@pytest.mark.parametrize(
    ("camera", "exposure", "raw", "battery", "problems"),
    [
        ("nikon-d5000", (1 / 13, 200, 3.8), None, 100, ["dial", "Autofocus", "no RAW"]),
        ("nikon-d750", (1 / 25, 200, 3.5), "NEF (Raw)", 60, ["dial", "Autofocus", "Auto ISO"]),
        ("canon-eos2000d", (None, None, 11), "RAW", 100, ["dial", "Auto ISO"]),
        ("canon-eos-r5", (1 / 30, 3200, 8), "RAW", 50, ["Autofocus"]),
        ("sony-a7c", (1 / 30, None, 3.5), "RAW", 60, ["dial", "Autofocus", "Auto ISO"]),
    ],
)
def test_real_cameras(real_data, camera, exposure, raw, battery, problems):
    widgets = read_dump(real_data / "camera_dumps" / f"{camera}.txt")
    assert tuple(read(widgets[setting].value) for setting, read in spellings.READERS.items()) == exposure
    for setting in spellings.READERS:
        unread = set(widgets[setting].choices) - set(
            spellings.numeric_choices(setting, widgets[setting]).values()
        )
        assert unread <= {"auto", "Auto", "Auto ISO", "Bulb"}
    assert spellings.raw_choice(widgets["format"]) == raw  # the D5000's dump predates today's labels
    assert spellings.memory_choice(widgets["target"]) == widgets["target"].choices[0]
    assert spellings.percent(widgets["battery"].value) == battery
    for words, problem in zip(problems, spellings.problems(widgets), strict=True):
        assert words in problem
