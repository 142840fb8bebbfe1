from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from rig.errors import RigError
from rig.files import masks
from rig.files.listing import list_pictures
from rig.files.measurements import read_distances_m, read_spectra
from rig.files.tables import write_table

MASKS = [[[1, 0], [0.5, 1]], [[0, 1], [1, 0.25]], [[1, 1], [0, 0]]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(text):
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1,0,0.5,1\n0,1,1,0.25\n1,1,0,0",
        "\ufeff1,0,0.5,1\r\n\r\n0,1,1,0.25\r\n,,,\r\n1,1,0,0\r\n",
        "sep=;\n1;0;0,5;1\n0;1;1;0,25\n1;1;0;0\n",
        'Masks of 3 May,,,\nA,B,C,D\n1,0,"0,5",1\n0,1,1,"0,25"\n1,1,0,0\n',
        "# from savetxt\n1.0e+00 0.0e+00 5.0e-01 1.0e+00\n0  1  1  .25\n 1 1 0 0\n",
        "1\t0\t1/2\t100%\t\n0\t1\t1\t25%\t\n1\t1\t0\t0\t\n",
        ",0,1,2,3\n0,1,0,0.5,1\n1,0,1,1,0.25\n2,1,1,0,0\n",
        "1,1,0,0.5,1\n2,0,1,1,0.25\n3,1,1,0,0\n",
        "Shot,C2,c1,c3,c4,note\nfirst,0,1,0.5,1,ok\nsecond,1,0,1,0.25\nthird,1,1,0,0,again\n",
    ],
)
def test_mask_tables_as_people_save_them(saved, text):
    assert masks.read_masks(saved(text)).tolist() == MASKS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,O,1,1\n0,1,1,0\n1,1,0,0", "line 1: 'O' is not a number"),
        ("1,0,1,1\n0,1,nan,0\n", "line 2: 'nan' is not a number"),
        ("1,0\n0,1,1,0\n1,1,0,0", "line 1 has 2 numbers"),
        ("1,0,1,1\n0,1,1\n1,1,0,0", "line 2 has 3 numbers"),
        ("1,0,1,1\n0,11,1,0\n", "line 2 holds 11"),
        ("1;0,5;1;1\n0;0.5;1;0\n", "one decimal mark"),
        ("1,0,1\n0,1,1\n", "3 columns"),
        ("r0c0,r1c0,r0c1,r1c1\n1,0,1,1\n", "row by row"),
        ("a,b,c,d\n", "no numbers"),
        ("1,0,0,1\n" * 1001, "limit of 1,000"),
        ("1,0,0,1\n" * 200_000, "limit of 400,000"),
    ],
    ids=lambda value: value[:24],
)
def test_doubtful_mask_tables_name_the_cause(saved, text, cause):
    with pytest.raises(RigError, match=cause):
        masks.read_masks(saved(text))


@given(
    arrays(int, st.tuples(st.integers(1, 6), st.sampled_from([4, 9])), elements=st.integers(0, 1000)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", "."), (", ", ".")]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Run 7 masks\n", "# 3 May\n"]),
    st.booleans(),
)
def test_any_spelling_gives_the_same_masks(saved, thousandths, marks, newline, title, headed):
    rows = [[f"{value / 1000:g}".replace(".", marks[1]) for value in row] for row in thousandths]
    header = [[f"Cell{column}" for column in range(len(rows[0]))]] if headed else []
    found = masks.read_masks(saved(title + newline.join(marks[0].join(row) for row in header + rows)))
    np.testing.assert_array_equal(found.reshape(thousandths.shape), thousandths / 1000)


@given(
    st.lists(st.sampled_from([*'0123,;.\t\n\n #"-e/%x\0', "400", "mm", "1e999", "²", "٣"]), max_size=30).map(
        "".join
    )
)
def test_any_text_gives_finite_numbers_or_a_refusal(saved, text):
    for read in (masks.read_masks, read_distances_m, lambda path: read_spectra(path).values):
        with suppress(RigError):
            assert np.isfinite(read(saved(text))).all()


@pytest.mark.parametrize(
    "text",
    [
        "2.1\n2.25\n3\n",
        "2,1\n2,25\n3\n",
        "2.1, 2.25, 3\n",
        "Distance (CM)\n210\n225\n300\n",
        "2.1 m\n225 cm\n3000mm\n",
        "Rail, Thursday\n\nposition,distance_mm\n1,2100\n2,2250\n3,3000\n",
        "stop;distance\n;mm\n1;2100\n2;2250\n3;3000\n",
    ],
)
def test_distances_as_people_save_them(saved, text):
    assert read_distances_m(saved(text)) == pytest.approx([2.1, 2.25, 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2100\n2200\n", "distance_mm"),
        ("1,2100\n2,2200\n", "one number or two"),
        ("distance_mm\n2,100\n2,200\n", "decimals or thousands"),
        ("2.l\n2.2\n2.3\n", "line 1"),
        ("#REF!\n2.2\n2.3\n", "line 1"),
        ("5;2.1\n7;2.2\n", "2 columns"),
    ],
)
def test_doubtful_distances_name_the_cause(saved, text, cause):
    with pytest.raises(RigError, match=cause):
        read_distances_m(saved(text))


def test_spectra_rise_in_wavelength_and_follow_their_units(saved):
    spectra = read_spectra(saved("Gel sheet\nRed (%);WAVELENGTH (µm);Blue\n80;0,6;0,1\n5;0,45;0,7\n"))
    assert spectra.wavelengths_nm == pytest.approx([450, 600])
    np.testing.assert_allclose(spectra.values, [[0.05, 0.7], [0.8, 0.1]])
    assert spectra.names == ("Red (%)", "Blue")
    for text, cause in (("0.4,1\n0.5,1\n", "not wavelengths"), ("400,1\n400,0.5\n", "line 2 repeats")):
        with pytest.raises(RigError, match=cause):
            read_spectra(saved(text))


def test_written_text_is_never_a_formula(tmp_path):
    write_table(tmp_path / "plot.csv", ["name", "value"], [["=1+1", -2.5]])
    assert (tmp_path / "plot.csv").read_text() == "name,value\n'=1+1,-2.5\n"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGB", "RGBA", "I;16"])
def test_mask_pictures_of_every_kind(mode, suffix, tmp_path):
    levels = np.array([[0, 3, 3], [0, 0, 3]] if mode == "1" else [[0, 1, 2], [3, 3, 0]])
    image = Image.fromarray(
        (levels * 21845).astype(np.uint16) if mode == "I;16" else (levels * 85).astype(np.uint8)
    )
    image.convert(mode).save(tmp_path / f"mask.{suffix}")
    np.testing.assert_allclose(masks.read_masks(tmp_path / f"mask.{suffix}"), [levels / 3], atol=1e-6)


def test_transparent_is_clear_and_colours_are_refused(tmp_path):
    for name, ink in {"black": (0, 0, 0), "white": (255, 255, 255), "red": (255, 0, 0)}.items():
        Image.fromarray(np.array([[(*ink, 255), (0, 0, 0, 0)]], np.uint8)).save(tmp_path / f"{name}.png")
    assert masks.read_mask_picture(tmp_path / "black.png").tolist() == [[0, 1]]
    for name, cause in (("white", "both mean clear"), ("red", "coloured")):
        with pytest.raises(RigError, match=cause):
            masks.read_mask_picture(tmp_path / f"{name}.png")


def test_masks_survive_writing(tmp_path):
    values = np.random.default_rng(0).integers(0, 4, (11, 3, 3)) / 3
    masks.write_mask_csv(tmp_path / "set.csv", values)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "set.csv", delimiter=","), values.reshape(11, 9))
    for index, mask in enumerate(values):
        masks.write_mask_picture(
            tmp_path / "drawn" / f"{index}.png", np.pad(np.kron(mask, np.ones((4, 4))), (3, 6))
        )
    np.testing.assert_allclose(masks.cells_of(masks.read_masks(tmp_path / "drawn")), values, atol=1e-6)


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        (
            "shot10.NEF shot2.nef Shot3.NEF shot2.JPG shot2.xmp ._shot2.nef .DS_Store",
            "shot2.nef Shot3.NEF shot10.NEF",
        ),
        ("été10.TIF e\u0301te\u03019.tif été10.jpg Thumbs.db masks.csv", "e\u0301te\u03019.tif été10.TIF"),
    ],
)
def test_untidy_folders_list_in_natural_order(present, expected, tmp_path):
    for name in present.split():
        (tmp_path / name).touch()
    assert [path.name for path in list_pictures(tmp_path)] == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "Distances (cm)\n50.8,76.2\n",
        "Distances in cm\nstop,distance\n1,50.8\n2,76.2\n",
        "Distances in cm\ndistance_m\n0.508\n0.762\n",
        "Rail for the 50 mm lens\n0.508\n0.762\n",
        "distance (in)\n20\n30\n",
    ],
)
def test_a_title_gives_the_unit_of_distances_but_a_lens_does_not(tmp_path, text):
    (tmp_path / "rail.csv").write_text(text)
    assert read_distances_m(tmp_path / "rail.csv") == pytest.approx([0.508, 0.762])


def test_a_row_of_units_leaves_the_names_of_curves(tmp_path):
    (tmp_path / "gels.csv").write_text("wavelength,Red,Blue\n-,-,-\n400,0.1,0.8\n500,0.2,0.5\n")
    assert read_spectra(tmp_path / "gels.csv").names == ("Red", "Blue")
