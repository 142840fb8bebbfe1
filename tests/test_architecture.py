import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["firmware_protocol", "drivers", "rig", "gui"]
NUMERICS = ["rig/restore", "rig/lightfield", "rig/depth"]


def imported(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def offenders(folder, forbidden):
    prefixes = tuple(f"{name}." for name in forbidden)
    return [(file, name) for file, name in imported(folder) if f"{name}.".startswith(prefixes)]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way_and_only_the_window_knows_qt(layer):
    assert not offenders(layer, [*LAYERS[LAYERS.index(layer) + 1 :], "PySide6", "pyqtgraph", "tests"])


@pytest.mark.parametrize("folder", NUMERICS)
def test_numerics_know_nothing_of_files_or_devices(folder):
    outside = [
        "drivers",
        "rig.files",
        "rig.store",
        "rig.acquire",
        "rig.processing",
        "rig.cli",
        "rig.simulator",
    ]
    assert not offenders(folder, outside)


def test_the_simulator_shares_no_model_with_a_solver():
    assert not offenders("rig/simulator", [name.replace("/", ".") for name in NUMERICS] + ["rig.masks.wave"])


def test_nothing_unpickles():
    assert not [found for layer in LAYERS for found in offenders(layer, ["pickle", "shelve", "marshal"])]


def test_the_package_and_the_command_start_without_heavy_libraries():
    code = "import sys, rig, rig.cli; print(*sorted({'numpy', 'pydantic', 'cv2', 'rich'} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
