"""Every library's arrays, against NumPy."""

import numpy as np
import pytest
from helpers import MAGENTA, levels, rgba, shown
from PIL import Image


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "float16", "float32", "float64"])
def test_every_type_and_layout(viewer, upload, dtype):
    top = {"uint8": 255, "uint16": 65535}.get(dtype, 1)
    for shape in [(19, 131), (19, 131, 1), (19, 131, 2), (19, 131, 3), (19, 131, 4)]:
        array, steps = levels(shape, dtype)
        variants = [array, array[None]] + ([np.moveaxis(array, 2, 0).copy()] if array.ndim == 3 else [])
        for variant in variants:
            options = {"range": (0, top), "colormap": "grey"} if len(shape) == 2 or shape[2] == 1 else {}
            np.testing.assert_array_equal(shown(viewer, upload(variant), **options), rgba(steps))


def test_strided_views(viewer, upload):
    array, steps = levels((40, 50, 5), "float32")
    np.testing.assert_array_equal(shown(viewer, upload(array)[3::2, 1:-1:3, 1:4]), rgba(steps[3::2, 1:-1:3, 1:4]))
    np.testing.assert_array_equal(
        shown(viewer, upload(array).swapaxes(0, 1)[..., :3]), rgba(steps.swapaxes(0, 1)[..., :3])
    )


def test_large_numpy_arrays_are_whole(viewer):
    array, steps = levels((1031, 1019, 3), "float32")
    np.testing.assert_array_equal(shown(viewer, array[::-1]), rgba(steps[::-1]))
    np.testing.assert_array_equal(shown(viewer, array[..., 0].astype(float), colormap="grey"), rgba(steps[..., 0]))


def test_numpy_arrays_as_people_have_them(viewer):
    array, steps = levels((9, 8, 3), "float32")
    np.testing.assert_array_equal(shown(viewer, array[::-1, :, ::-1]), rgba(steps[::-1, :, ::-1]))
    np.testing.assert_array_equal(shown(viewer, array.astype(">f4")), rgba(steps))
    np.testing.assert_array_equal(shown(viewer, np.broadcast_to(array[:1], array.shape)), rgba(steps[[0] * 9]))
    picture = Image.fromarray(steps.astype("uint8"))
    np.testing.assert_array_equal(shown(viewer, np.asarray(picture)), rgba(steps))


def test_cupy_flips(viewer, cupy):
    array, steps = levels((9, 8, 3), "float32")
    np.testing.assert_array_equal(shown(viewer, cupy.asarray(array)[::-1, :, ::-1]), rgba(steps[::-1, :, ::-1]))


def test_torch_gradients_negations_and_bfloat16(viewer, torch):
    array, steps = levels((3, 9, 8), "float32")
    expected = rgba(np.moveaxis(steps, 0, 2))
    for device in ["cuda", "cpu"]:
        tensor = torch.tensor(array, device=device, requires_grad=True)
        np.testing.assert_array_equal(shown(viewer, tensor * 1), expected)
        np.testing.assert_array_equal(shown(viewer, torch.complex(tensor, -tensor).conj().imag), expected)
        exact = (tensor * 255).round().bfloat16()
        np.testing.assert_array_equal(shown(viewer, exact, range=(0, 255)), expected)
    with pytest.raises(ValueError, match="meta"):
        viewer.show(torch.zeros(9, 9, device="meta"))


def test_a_field_finds_its_range_and_shows_nan(viewer, upload):
    field = upload(np.float32([[-2, 0, 8, np.nan, np.inf]]))
    assert shown(viewer, field, colormap="gray")[0].tolist() == [[v] * 3 + [255] for v in (0, 51, 255)] + [
        MAGENTA,
        [255] * 4,
    ]
    assert shown(viewer, field)[0, 0].tolist() == [68, 1, 84, 255]
    colours = upload(np.float32([[[0.2, -1, 9], [0, np.nan, 0]]]))
    assert shown(viewer, colours, layout="hwc", range=(0, 1))[0].tolist() == [[51, 0, 255, 255], MAGENTA]


@pytest.mark.parametrize(("low", "step"), [(1e15, 0.125), (2 - 1e-13, 2**-50), (-1e308, 1e306), (-1e-310, 1e-312)])
def test_a_field_of_doubles_keeps_its_detail_at_any_offset_and_scale(viewer, upload, low, step):
    steps = np.random.default_rng(1).permutation(256).reshape(8, 32)
    field = (low / step + steps) * step
    expected = rgba(steps)
    np.testing.assert_array_equal(shown(viewer, upload(field.T.copy()).T, colormap="grey"), expected)
    ends = (field.max(), field.min())
    np.testing.assert_array_equal(shown(viewer, upload(field), colormap="grey", range=ends), rgba(255 - steps))
    field = np.vstack([np.resize([np.nan, np.inf, -np.inf], 32), field])
    expected = np.vstack([np.resize([MAGENTA, [255] * 4, [0, 0, 0, 255]], (1, 32, 4)), expected])
    np.testing.assert_array_equal(shown(viewer, upload(field), colormap="grey"), expected)


def test_the_limits_of_floats_keep_distinct_ends(viewer, upload):
    most = np.finfo("float32").max
    for values, expected in [
        ([-most, 0, 1], [0, 255, 255]),
        ([most, 0, 1], [255, 0, 0]),
        ([-most, most / 3, most], [0, 170, 255]),
    ]:
        assert shown(viewer, upload(np.float32([values])), colormap="grey")[0, :, 0].tolist() == expected


@pytest.mark.parametrize("side", [32, 40, 92, 128])
def test_infinities_keep_the_end_colours_when_scaled(viewer, side):
    field = np.linspace(0, 1, 64 * 64, dtype="float32").reshape(64, 64)
    field[16:32, 16:32], field[40:56, 16:32] = np.inf, -np.inf
    viewer.show(field, colormap="grey")
    picture = np.asarray(viewer.picture((side, side)))
    assert (picture[..., 0] == picture[..., 1]).all(), "some of it is magenta"
    assert picture[[side * 3 // 8, side * 3 // 4], side * 3 // 8, 0].tolist() == [255, 0]


@pytest.mark.parametrize(("low", "step"), [(1e15, 0.125), (-1e308, 1e306), (-1e-310, 1e-312)])
def test_colours_of_doubles_keep_their_detail(viewer, upload, low, step):
    steps = levels((9, 8, 3), "uint8")[1]
    picture = shown(viewer, upload((low / step + steps) * step), range=(low, (low / step + 255) * step))
    np.testing.assert_array_equal(picture, rgba(steps))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_what_a_mask_hides_is_shown_as_nan_and_is_not_in_the_range(viewer, dtype):
    field = np.ma.masked_equal(np.array([[10, 255, 20, 60]], dtype), 255)
    greys = [[level] * 3 + [255] for level in (0, 51, 255)]
    assert shown(viewer, field, colormap="grey")[0].tolist() == [greys[0], MAGENTA, *greys[1:]]
    colours = np.ma.masked_equal(np.array([[[0, 0, 0], [0, 255, 0]]], dtype), 255)
    assert shown(viewer, colours, layout="hwc")[0].tolist() == [greys[0], MAGENTA]


@pytest.mark.parametrize(
    ("name", "theirs"), [*[(name, name) for name in ["viridis", "magma", "inferno", "turbo"]], ("redblue", "RdBu")]
)
def test_colour_maps_are_the_published_ones(viewer, name, theirs):
    table = pytest.importorskip("matplotlib").colormaps[theirs](np.arange(256)) * 255
    np.testing.assert_allclose(shown(viewer, np.arange(256, dtype="uint8")[None], colormap=name)[0], table, atol=1)


def test_arrays_whose_dlpack_takes_only_a_stream(viewer, upload):
    """Warp's are like this."""
    array, steps = levels((9, 8, 3), "float32")
    inner = upload(array)

    class Old:
        def __dlpack_device__(self):
            return inner.__dlpack_device__()

        def __dlpack__(self, stream=None):
            return inner.__dlpack__(stream=stream)

    np.testing.assert_array_equal(shown(viewer, Old()), rgba(steps))


def test_numba_arrays(viewer, numba):
    array, steps = levels((11, 8, 3), "float32")
    for stream in [0, numba.cuda.stream()]:
        on_device = numba.cuda.to_device(array, stream=stream)
        np.testing.assert_array_equal(shown(viewer, on_device), rgba(steps))
        np.testing.assert_array_equal(shown(viewer, on_device[1::2, 2:]), rgba(steps[1::2, 2:]))
    with pytest.raises(TypeError, match="datetime64"):
        viewer.show(numba.cuda.to_device(np.zeros((9, 9), "datetime64[s]")))


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"mask": object()}, "has a mask"), ({"strides": (6, 3)}, "whole elements"), ({"data": None}, "no data")],
)
def test_a_bad_cuda_array_interface_is_named(viewer, changes, words):
    class Described:
        __cuda_array_interface__ = {"version": 3, "shape": (2, 2), "typestr": "<f4", "data": (256, False)} | changes

    with pytest.raises(ValueError, match=words):
        viewer.show(Described())


@pytest.mark.parametrize("size", [(64, 48), (10, 7)])
def test_doubles_are_resized_like_floats(viewer, size):
    field, pictures = np.random.default_rng(1).random((24, 32), "float32"), []
    for array in [field, field.astype("float64") + 1e6]:
        viewer.show(array, colormap="grey")
        pictures.append(np.asarray(viewer.picture(size)))
    np.testing.assert_allclose(*pictures, atol=2)


@pytest.mark.parametrize(
    ("array", "options", "error", "words"),
    [
        ([[1, 2]], {}, TypeError, "type list is not an array"),
        ([], {}, ValueError, "0 arrays"),
        ([np.zeros((9, 9))] * 257, {}, ValueError, "1 to 256"),
        (np.zeros((9, 9), object), {}, TypeError, "object"),
        (np.zeros(9), {}, ValueError, "rank 1"),
        (np.zeros((2, 2, 3, 9, 9)), {}, ValueError, "rank 5"),
        (np.zeros((3, 9, 3)), {}, ValueError, "give its layout"),
        (np.zeros((0, 9)), {}, ValueError, "0"),
        (np.broadcast_to(0.0, (30_000, 70_000)), {}, ValueError, "70000"),
        (np.zeros((9, 9)), {"layout": "nchw"}, ValueError, "hwc, chw"),
        (np.zeros((9, 9)), {"colormap": "jet"}, ValueError, "viridis"),
        (np.zeros((9, 9)), {"range": (1, 1)}, ValueError, "from 1 to 1"),
        (np.zeros((9, 9)), {"range": (np.nan, None)}, ValueError, "from NaN"),
        (np.zeros((9, 9)), {"range": "wide"}, ValueError, "auto, centred"),
        (np.zeros((9, 9)), {"range": (0, None), "log": True}, ValueError, "cannot reach 0"),
    ],
)
def test_bad_input_is_named_and_keeps_the_last_frame(viewer, array, options, error, words):
    before = shown(viewer, levels((5, 6, 3), "uint8")[0])
    with pytest.raises(error, match=words):
        viewer.show(array, **options)
    np.testing.assert_array_equal(np.asarray(viewer.picture()), before)


def test_another_kind_of_device_is_named(viewer):
    class Elsewhere:
        def __dlpack_device__(self):
            return (10, 0)

    with pytest.raises(ValueError, match="device type 10"):
        viewer.show(Elsewhere())
