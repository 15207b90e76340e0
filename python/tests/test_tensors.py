"""What a training loop has at hand: any type, batches and lists, and the ranges and colours for them."""

import numpy as np
import pytest
from helpers import MAGENTA, levels, rgba, shown

BACKGROUND = [5, 5, 9, 255]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def greys(viewer, array, **options):
    return shown(viewer, array, colormap="grey", **options)[0, :, 0].tolist()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_their_detail_at_both_ends_of_their_type(viewer, upload, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert greys(viewer, upload(np.array([[least, least + (most - least) // 3, most]], dtype))) == [0, 85, 255]
    for low in [max(least, -(2**53)), min(most, 2**53) - 3, max(least, -1)]:
        assert greys(viewer, upload(np.array([[low, low + 1, low + 3]], dtype))) == [0, 85, 255]


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
def test_wide_integers_are_colours_up_to_255(viewer, upload, dtype):
    steps = levels((9, 8, 3), "uint8")[1] // 2
    np.testing.assert_array_equal(shown(viewer, upload(steps.astype(dtype))), rgba(steps))


@pytest.mark.parametrize(("dtype", "least"), [("float16", 2.0**-24), ("float32", 2.0**-149)])
def test_the_least_floats_are_told_apart(viewer, dtype, least):
    assert greys(viewer, np.array([[-least, 0, 2 * least]], dtype)) == [0, 85, 255]


@pytest.mark.parametrize(("dtype", "unit"), [("complex64", 1), ("complex64", 1e37), ("complex128", 1e-300)])
def test_complex_numbers_show_their_magnitude(viewer, upload, dtype, unit):
    values = (np.array([[0, 3 - 4j, -12 + 9j, complex(1, np.nan)]]) * unit).astype(dtype)
    assert shown(viewer, upload(values), colormap="grey")[0, :, 1].tolist() == [0, 85, 255, 0]


def test_a_conjugate_that_torch_has_not_worked_out(viewer, torch):
    values = np.complex64([[1j, -1j, 1]])
    expected = shown(viewer, values.conj(), colormap="flow")
    np.testing.assert_array_equal(shown(viewer, torch.tensor(values).cuda().conj(), colormap="flow"), expected)


def grid(cells, columns):
    """Pictures in rows, two texels apart."""
    height, width = cells[0].shape[:2]
    rows = -(-len(cells) // columns)
    whole = np.full((rows * (height + 2) - 2, columns * (width + 2) - 2, 4), BACKGROUND)
    for index, cell in enumerate(cells):
        top, left = index // columns * (height + 2), index % columns * (width + 2)
        whole[top : top + height, left : left + width] = rgba(cell)
    return whole


def test_a_batch_is_a_grid_in_either_layout(viewer, upload):
    array, steps = levels((7, 9, 9, 3), "float32")
    planes = np.moveaxis(array, 3, 1)
    for variant in [upload(array), upload(planes.copy()), upload(array).swapaxes(1, 3).swapaxes(2, 3)]:
        np.testing.assert_array_equal(shown(viewer, variant), grid(steps, 3))
    np.testing.assert_array_equal(shown(viewer, upload(array)[::2, 1:, :8]), grid(steps[::2, 1:, :8], 2))


def test_feature_maps_are_a_grid_with_one_range(viewer, upload):
    array, steps = levels((2, 5, 9, 9), "float32")
    array = array * 7 - 3
    expected = grid(steps.reshape(10, 9, 9), 4)
    for variant, layout in [(array, None), (array.reshape(10, 9, 9), None), (np.moveaxis(array, 1, 3), "hwc")]:
        np.testing.assert_array_equal(shown(viewer, upload(variant), colormap="grey", layout=layout), expected)
    picture = shown(viewer, upload(array[0, :3]), colormap="grey", layout="nhw", range=(-3, 4))
    np.testing.assert_array_equal(picture, grid(steps[0, :3], 2))


def test_a_list_is_side_by_side_with_a_range_for_each(viewer, upload):
    photo, steps = levels((5, 7, 3), "uint8")
    arrays = [photo, np.int64([[10, 11, 13]]), np.float16([[-1], [2]])] + [np.eye(2, dtype=bool)] * 6
    picture = shown(viewer, [upload(array) for array in arrays], colormap="grey")
    assert picture.shape == (5 + 4 + 2, 7 + 3 + 1 + 5 * 2 + 7 * 4, 4)
    np.testing.assert_array_equal(picture[:5, :7], rgba(steps))
    assert picture[0, 11:14, 0].tolist() == [0, 85, 255] and picture[:2, 18, 0].tolist() == [0, 255]
    assert picture[9:, :2, 0].tolist() == [[255, 0], [0, 255]]
    assert picture[1, 11].tolist() == picture[0, 8].tolist() == picture[10, 9].tolist() == BACKGROUND
    np.testing.assert_array_equal(np.asarray(viewer.picture((49 * 4, 11 * 4)))[2::4, 2::4], picture)


def test_a_list_from_the_host_and_the_gpu_is_named(viewer, torch):
    with pytest.raises(ValueError, match="move them to one device"):
        viewer.show([torch.zeros(9, 9, device="cuda"), np.zeros((9, 9))])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"range": (0, None)}, [0, 0, 51, 255]),
        ({"range": (None, 3)}, [0, 102, 153, 255]),
        ({"range": (9, None)}, [0, 0, 0, 0]),
        ({"range": "centred"}, [76, 128, 153, 255]),
        ({"log": True}, [0, 0, 0, 255]),
        ({"log": True, "range": (0.2, None)}, [0, 0, 128, 255]),
        ({"log": True, "range": (1 / 25, 5)}, [0, 0, 170, 255]),
    ],
)
def test_ranges(viewer, upload, options, expected):
    for dtype in ["float32", "float64", "int8"]:
        assert greys(viewer, upload(np.array([[-2, 0, 1, 5]], dtype)), **options) == pytest.approx(expected, abs=1)


def test_a_logarithm_spans_every_double_and_zeros_are_the_middle_of_a_centred_range(viewer):
    assert greys(viewer, np.array([[1e-300, 1e-100, 1e300]]), log=True) == [0, 85, 255]
    assert shown(viewer, np.zeros((1, 1)), range="centred")[0, 0].tolist() == pytest.approx([247] * 3 + [255], abs=2)


def test_colours_outside_their_natural_range_widen_it(viewer, upload):
    array, steps = levels((40, 40, 3), "float32")
    for variant in [array * 255, array * 4.6 - 2.1, array * 2 - 1]:
        np.testing.assert_array_equal(shown(viewer, upload(variant)), rgba(steps))
    dim = steps // 5 * 5
    np.testing.assert_array_equal(shown(viewer, upload(np.uint8(dim // 5))), rgba(dim // 5))
    np.testing.assert_array_equal(shown(viewer, upload(np.uint8(dim // 5)), range="auto"), rgba(dim))


def test_each_label_has_a_colour_of_its_own_whatever_else_is_there(viewer, upload):
    palette = shown(viewer, upload(np.arange(256)[None]), colormap="labels")[0]
    assert len(np.unique(palette, axis=0)) == 256 and palette[0].tolist() == [0, 0, 0, 255]
    assert np.abs(np.diff(np.int16(palette), axis=0)).sum(axis=1).min() > 60
    for dtype in ["int32", "float32"]:
        labels = upload(np.array([[3, 0, 256, 510, 255 * 1000 + 7, -1]], dtype))
        np.testing.assert_array_equal(shown(viewer, labels, colormap="labels")[0], palette[[3, 0, 1, 255, 7, 254]])


def test_a_flow_field_has_the_middlebury_colours(viewer, upload):
    flow = np.float32([[[0, 0], [8, 0], [4, 0], [0, 8], [-8, 0], [0, -8], [np.nan, 0]]])
    colours = [[255, 255, 255], [255, 0, 0], [255, 128, 128], [255, 234, 0], [0, 197, 255], [103, 0, 255], MAGENTA[:3]]
    for variant, layout in [(flow, "hwc"), (np.moveaxis(flow, 2, 0).copy(), "chw"), (flow @ [1, 1j], None)]:
        picture = shown(viewer, upload(variant), colormap="flow", layout=layout)
        np.testing.assert_allclose(picture[0, :, :3], colours, atol=3)


def test_an_array_larger_than_one_binding_of_any_driver_is_whole(viewer):
    """lavapipe binds 128 MiB at most."""
    steps = np.add.outer(np.arange(4100), np.arange(4100)) % 256
    np.testing.assert_array_equal(shown(viewer, steps, colormap="grey")[..., 0], steps)


def test_a_buffer_takes_any_librarys_dtype(viewer, torch):
    for dtype in [np.int32, np.dtype("int32"), torch.int32, "int32"]:
        with viewer.buffer((8, 8), dtype).lend() as lent:
            assert torch.from_dlpack(lent).dtype == torch.int32


def test_an_unknown_dtype_is_named(viewer):
    with pytest.raises(ValueError, match="(?s)datetime64.*float32"):
        viewer.buffer((8, 8), np.datetime64)


def test_a_few_label_maps_are_a_grid_and_a_photograph_beside_them_keeps_its_colours(viewer):
    labels = np.arange(4 * 8 * 8).reshape(4, 8, 8) % 7
    expected = shown(viewer, labels, colormap="labels", layout="nhw")
    np.testing.assert_array_equal(shown(viewer, labels, colormap="labels"), expected)
    photo, steps = levels((18, 5, 3), "uint8")
    picture = shown(viewer, [labels, photo], colormap="labels")
    np.testing.assert_array_equal(picture[:, :18], expected)
    np.testing.assert_array_equal(picture[:, 22:], rgba(steps))
