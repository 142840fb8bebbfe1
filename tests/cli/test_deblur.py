import numpy as np
import pytest
import tifffile

from rig.files.pictures import read_picture
from tests.restore.blurring import KERNELS, blurred, grey, psnr


@pytest.fixture
def shot(tmp_path):
    truth, soft = blurred(grey()[40:150, 40:150], KERNELS["box"], 0.002)
    tifffile.imwrite(tmp_path / "shot.tif", soft)
    return tmp_path / "shot.tif", truth, psnr(soft, truth)


@pytest.mark.parametrize("name", ["sharp.tif", "sharp.png"])
def test_one_picture_becomes_one_file_in_its_own_size_and_units(run_rig, shot, tmp_path, name):
    source, truth, before = shot
    assert run_rig("deblur", source, "--kernel-size", 7, "-o", tmp_path / name).code == 0
    result = (
        tifffile.imread(tmp_path / name) if "tif" in name else read_picture(tmp_path / name).pixels[..., 0]
    )
    assert result.shape == truth.shape and result.dtype == np.float32
    assert psnr(result, truth) > before + 4


def test_a_batch_carries_on_past_a_bad_picture_and_can_be_run_again(run_rig, shot, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    arguments = shot[0], "--kernel-size", 7, "-o", tmp_path / "out"
    outcome = run_rig("deblur", tmp_path / "bad.png", *arguments)
    assert outcome.code == 1 and "bad.png" in outcome.err and "1 of 2" in outcome.err
    assert np.load(tmp_path / "out/shot-kernel.npy").shape == (7, 7)
    assert run_rig("deblur", *arguments).code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("shot.tif -o shot.tif", "is an input"),
        ("shot.tif -o .", "is an input"),
        ("shot.jpg -o .", "already there"),
        ("other.tif -o shot.tif", "already there"),
        ("shot.tif shot.jpg -o out", "would both become"),
        ("shot.tif other.tif -o out.tif", "Name a folder"),
        ("shot.tif -o out.jpg", "Cannot write"),
        ("shot.tif --kernel-size 4 -o out.tif", "odd"),
        ("missing.tif -o out.tif", "missing.tif"),
    ],
)
def test_refusals_change_nothing(run_rig, shot, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = run_rig("deblur", *arguments.split())
    assert outcome.code == 1 and cause in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
