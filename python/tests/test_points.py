"""Points and volumes."""

import numpy as np
import pytest

import cuglass


def test_points_are_where_the_camera_sees_them(upload):
    with cuglass.Viewer(window=False, size=(200, 100)) as viewer:
        viewer.set_camera((0, 0, 0), 4, yaw=0, pitch=0)
        reach = 4 * np.tan(0.75 / 2)
        for columns, count in [(3, 1), (4, 300), (3, 2), (4, 0)]:
            points = np.tile([reach, reach / 2, 0, 1], (count, 1))[:, :columns]
            viewer.points(upload(points), colormap="grey", range=(0, 0.1))
            lit = np.argwhere(np.asarray(viewer.picture())[..., 0] > 50)
            assert (lit.mean(axis=0).round(1).tolist() if len(lit) else None) == ([24.5, 149.5] if count else None)


def test_a_picture_too_large_for_the_sums_is_refused():
    with cuglass.Viewer(window=False) as viewer:
        viewer.points(np.zeros((1, 3), "float32"))
        with pytest.raises(ValueError, match="points cannot be drawn in a picture of"):
            viewer.picture((16384, 8193))


def cloud_picture(points, **options):
    with cuglass.Viewer(window=False, size=(200, 200)) as viewer:
        viewer.points(points, **options)
        return np.int16(viewer.picture())[..., :3]


@pytest.mark.parametrize(("count", "brightness"), [(300, 4), (1_000_000, 4), (1_000_000, 256)])
def test_points_on_one_spot_have_the_colour_of_their_value(upload, count, brightness):
    for value, colour in [(0, (68, 1, 84)), (1, (253, 231, 37))]:
        points = upload(np.tile(np.float32([0, 0, 0, value]), (count, 1)))
        picture = cloud_picture(points, range=(0, 1), brightness=brightness)
        np.testing.assert_allclose(picture[100, 100], colour, atol=2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("count", "outliers"), [(30, [7]), (200_000, [0]), (200_000, [5000, 199_999])])
def test_outliers_change_neither_the_framing_nor_the_colours(upload, dtype, count, outliers):
    points = np.random.default_rng(0).normal(size=(count, 3)).astype(dtype)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[outliers] = np.nan
    expected = cloud_picture(upload(points))
    points[outliers] = 1e4
    np.testing.assert_allclose(cloud_picture(upload(points)), expected, atol=3)
    assert expected.max() > 150 and expected.min(axis=2).max() < 200


def test_points_that_overlap_are_blended_as_asked(upload):
    near, far = [0, 0, 1, 0.2], [0, 0, -1, 0.6]
    with cuglass.Viewer(window=False, size=(51, 51)) as viewer:
        viewer.set_camera((0, 0, 0), 4, yaw=0, pitch=0)
        # The mean is of linear light.
        for blend, level in [("opaque", 51), ("mean", 117), ("additive", 255)]:
            for pair in [[near, far], [far, near]]:
                viewer.points(upload(np.float32(pair * 200)), colormap="grey", range=(0, 1), blend=blend)
                picture = np.int16(viewer.picture())
                assert (picture[25, 25, 0], picture[0, 0, 0]) == (pytest.approx(level, abs=1), 5)


@pytest.mark.parametrize("scale", [1e-4, 1e5])
def test_the_camera_finds_points_of_any_scale(scale):
    with cuglass.Viewer(window=False, size=(100, 100)) as viewer:
        viewer.points((np.random.default_rng(1).random((500, 3)) + 5) * scale, colormap="turbo")
        lit = np.argwhere(np.asarray(viewer.picture())[..., :3].max(axis=2) > 100)
        assert lit.min() > 0 and lit.max() < 99 and np.ptp(lit, axis=0).min() > 50


def test_points_of_doubles_keep_their_detail_far_from_zero(upload):
    points, pictures = np.random.default_rng(1).integers(0, 1024, (500, 3)).astype("float64"), []
    for array in [points.astype("float32"), points + 1e14]:
        with cuglass.Viewer(window=False, size=(100, 100)) as viewer:
            viewer.points(upload(array))
            pictures.append(np.asarray(viewer.picture()).astype(int))
    assert pictures[0][..., :3].max() > 100 and np.abs(pictures[0] - pictures[1]).mean() < 0.1


def test_masked_points_are_left_out():
    points, pictures = np.random.default_rng(1).random((50, 3)), []
    for array in [points, np.ma.masked_equal(np.vstack([points, [-9999, 0.5, 0.5]]), -9999)]:
        with cuglass.Viewer(window=False, size=(100, 100)) as viewer:
            viewer.points(array, range=(0, 1))
            pictures.append(np.asarray(viewer.picture()))
    np.testing.assert_array_equal(*pictures)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32"])
def test_points_have_their_own_colours_in_a_plane_or_in_space(upload, dtype):
    xy, rgb = np.array([[0, 0], [9, 9]], dtype), np.array([[255, 0, 51], [0, 102, 255]], dtype)
    xyz = np.pad(xy, [(0, 0), (0, 1)])
    for arrays in [[np.hstack([xy, rgb])], [np.hstack([xyz, rgb])], [xy, np.uint8(rgb)], [xyz, rgb / 255]]:
        with cuglass.Viewer(window=False, size=(99, 99)) as viewer:
            viewer.set_camera((0, 0, 0), 9 / np.tan(0.75 / 2) * 99 / 40, yaw=0, pitch=0)
            viewer.points(*map(upload, arrays), blend="opaque")
            assert np.asarray(viewer.picture())[[49, 29], [49, 69], :3].tolist() == rgb.tolist()


def test_points_in_a_plane_are_seen_face_on_and_can_have_values_apart(upload):
    corners = upload(np.int32([[0, 0], [8, 0], [0, 8], [8, 8]]) + 2_000_000_000)
    picture = cloud_picture(
        corners, colors=upload(np.float32([4, 3, 2, 1])), colormap="grey", range=(0, 4), blend="opaque"
    )
    rows, columns = np.nonzero(picture[..., 0] > 50)
    assert (rows.min(), rows.max()) == (columns.min(), columns.max()) and rows.min() + rows.max() == 199
    quarters = picture[..., 0].reshape(2, 100, 2, 100).max(axis=(1, 3))
    assert quarters.tolist() == [[128, 64], [255, 191]]


def test_colours_that_do_not_suit_the_points_are_named(viewer):
    for colours, words in [(np.zeros(8), "9 points cannot have 8"), (np.zeros((9, 2)), "not the colours")]:
        with pytest.raises(ValueError, match=words):
            viewer.points(np.zeros((9, 3)), colours)


@pytest.mark.parametrize(("dtype", "offset"), [("uint8", 0), ("float32", -5), ("int64", 10**12)])
def test_a_volume_has_its_first_row_at_the_top_and_its_last_slice_in_front(upload, dtype, offset):
    voxels = np.zeros((8, 16, 16), dtype)
    voxels[:, :8, :8] = 100
    voxels[4:, :8, :8] = 50
    with cuglass.Viewer(window=False, size=(100, 100)) as viewer:
        viewer.set_camera((0, 0, 0), 4, yaw=0, pitch=0)
        viewer.volume(upload(voxels + offset), colormap="grey", density=1000)
        picture = np.int16(viewer.picture())[..., 0]
        assert picture[[35, 35, 65, 65], [35, 65, 35, 65]].tolist() == [pytest.approx(128, abs=1), 5, 5, 5]
        viewer.volume(upload(voxels), colormap="labels", density=1000)
        labelled = np.asarray(viewer.picture())[35, 35]
        viewer.show(np.uint8([[50]]), colormap="labels")
        np.testing.assert_allclose(labelled, np.asarray(viewer.picture())[0, 0], atol=1)


def test_points_with_label_0_can_be_seen():
    picture = cloud_picture(np.zeros((1, 3)), colors=np.zeros(1, int), colormap="labels", blend="opaque")
    assert picture[100, 100].tolist() == [102] * 3
