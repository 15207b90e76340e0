"""Files, notebooks and windows."""

import io
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import decoded, eventually, finishes, grey, needs_ffmpeg
from PIL import Image, ImageGrab

import cuglass


def xdotool(display, *arguments):
    subprocess.run(["xdotool", *arguments], env=os.environ | {"DISPLAY": display}, check=True, timeout=30)


@pytest.mark.filterwarnings("ignore:there is no display")
def test_save_and_a_notebook_keep_every_byte(viewer, upload, tmp_path):
    picture = np.random.default_rng(1).integers(0, 256, (7, 9, 4), "uint8")
    viewer.show(upload(picture))
    viewer.save(tmp_path / "a b.png")
    for png in [
        tmp_path / "a b.png",
        io.BytesIO(viewer._repr_png_()),
        io.BytesIO(cuglass.imshow(upload(picture))._repr_png_()),
    ]:
        np.testing.assert_array_equal(Image.open(png), picture)


def test_a_jpeg_has_the_picture(viewer, tmp_path):
    ramp = np.dstack([*np.mgrid[:90, :130], np.full((90, 130), 200)]).astype("uint8")
    viewer.show(ramp)
    for name in ["a.jpg", "b.JPEG"]:
        viewer.save(tmp_path / name)
        assert Image.open(tmp_path / name).format == "JPEG"
        np.testing.assert_allclose(np.int16(Image.open(tmp_path / name)), ramp, atol=4)


@needs_ffmpeg
@pytest.mark.parametrize(("name", "fps"), [("a.mp4", 24), ("a.webm", 12.5), ("a.gif", 10), ("a.mkv", 0.5)])
def test_a_video_plays_at_its_rate(name, fps, tmp_path):
    with cuglass.Viewer(out=tmp_path / name, fps=fps) as viewer:
        for level in range(10):
            viewer.show(grey(20 * level))
    command = ["ffprobe", *"-loglevel error -show_entries format=duration -of csv=p=0".split(), tmp_path / name]
    assert float(subprocess.check_output(command, timeout=60)) == pytest.approx(10 / fps, rel=0.01)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), 1e9])
def test_a_rate_that_cannot_be_played_is_refused(fps, tmp_path):
    with pytest.raises(ValueError, match="frames"):
        cuglass.Viewer(out=tmp_path / "a.png", fps=fps)


def test_files_that_cannot_be_written_are_named(tmp_path):
    with pytest.raises(cuglass.Error, match="missing"):
        cuglass.Viewer(out=tmp_path / "missing" / "a.png")
    with cuglass.Viewer(window=False) as viewer:
        with pytest.raises(cuglass.Error, match="show an array first"):
            viewer.save(tmp_path / "a.png")
        viewer.show(grey(1))
        with pytest.raises(cuglass.Error, match=r"\.png"):
            viewer.save(tmp_path / "a.bmp")
    with pytest.raises(cuglass.Error, match="closed"):
        viewer.show(grey(1))
    assert not list(tmp_path.iterdir())


def test_numbered_files_get_every_frame_and_one_file_the_last(upload, tmp_path):
    with cuglass.Viewer(out=tmp_path / "%02d.png") as each, cuglass.Viewer(out=tmp_path / "last.png") as last:
        for level, shape in [(10, (32, 48)), (20, (32, 48)), (30, (8, 12))]:
            each.show(upload(grey(level, shape)))
            last.show(upload(grey(level, shape)))
    for name, expected in [("00", grey(10)), ("01", grey(20)), ("02", grey(30)), ("last", grey(30, (8, 12)))]:
        np.testing.assert_array_equal(Image.open(tmp_path / f"{name}.png"), expected)


def test_with_no_display_a_script_is_warned_and_its_frames_can_be_limited(start, tmp_path):
    assert start("cuglass.imshow(red), cuglass.imshow(red)").communicate(timeout=90)[1].count("no display") == 1
    loop = "viewer = cuglass.Viewer()\nwhile viewer.is_open: viewer.show(red)\nviewer.show(red)"
    finishes(start(loop, CUGLASS_OUT="%d.png", CUGLASS_FRAMES="2"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.png", "1.png"]


@needs_ffmpeg
def test_a_video_gets_every_frame(upload, tmp_path):
    with cuglass.Viewer(out=tmp_path / "a.mp4") as viewer:
        for level in range(0, 250, 25):
            viewer.show(upload(grey(level)))
    np.testing.assert_allclose(decoded(tmp_path / "a.mp4").mean(axis=(1, 2, 3)), range(0, 250, 25), atol=4)


@needs_ffmpeg
def test_a_video_is_whole_after_ctrl_c_beside_a_forked_worker(start, tmp_path):
    process = start("""
        import os, signal, time
        viewer = cuglass.Viewer(out="a.mp4")
        viewer.show(red)
        if os.fork() == 0:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                viewer.show(red)
            except cuglass.Error as error:
                del viewer
                print(error.args[0].splitlines()[0])
            os.close(1), os.close(2), time.sleep(200), os._exit(0)
        time.sleep(200)
    """)
    assert "forked" in process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    try:
        finishes(process, -signal.SIGINT)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    assert decoded(tmp_path / "a.mp4").shape[0] == 1 and len(list(tmp_path.iterdir())) == 1


def test_a_window_answers_while_python_is_busy(start, display):
    process = start(
        """
        import itertools
        viewer = cuglass.Viewer(size=(320, 240))
        viewer.show(red)
        sum(itertools.repeat(0))
        """,
        DISPLAY=display,
    )

    eventually(lambda: ImageGrab.grab(xdisplay=display).getpixel((160, 120)) == (255, 0, 0))
    xdotool(display, "search", "--name", "cuglass", "windowsize", "640", "480")
    eventually(lambda: ImageGrab.grab(xdisplay=display).getpixel((500, 300)) == (255, 0, 0))
    assert process.poll() is None


@pytest.mark.parametrize("then", ["viewer.wait()", "while True: viewer.show(array, range=(-1, 1))"])
def test_the_probe_has_the_arrays_own_numbers(start, display, uploading, then):
    """The whole array is shown as black, so the status line is shorter over one texel only if it says "-inf" there."""

    def status_width():
        row_has_text = np.asarray(ImageGrab.grab(xdisplay=display))[:40].min(axis=2) > 150
        return np.flatnonzero(row_has_text.any(axis=0)).max(initial=0)

    program = f"""
        {uploading}
        viewer = cuglass.Viewer(size=(640, 480))
        array = np.full((48, 64, 3), -1, "float32")
        array[20, 30] = -np.inf
        array = upload(array)
        viewer.show(array, range=(-1, 1))
        {then}
    """
    xdotool(display, "mousemove", "205", "305")
    start(program, DISPLAY=display)
    eventually(lambda: status_width() > 0)
    xdotool(display, "mousemove", "215", "305")
    eventually(lambda: status_width() > 250)
    usual = status_width()
    xdotool(display, "mousemove", "305", "205")
    eventually(lambda: 150 < status_width() < usual - 30)


def test_imshow_returns_when_closed_and_takes_ctrl_c(start, display):
    process = start("print(cuglass.imshow(red).size); cuglass.imshow(red[..., ::-1])", DISPLAY=display)
    eventually(lambda: ImageGrab.grab(xdisplay=display).getpixel((400, 300)) == (255, 0, 0))
    keys = "xdotool search --name cuglass windowfocus --sync key Escape".split()
    subprocess.run(keys, check=False, env=os.environ | {"DISPLAY": display}, timeout=30)
    assert process.stdout.readline() == "(48, 32)\n"
    eventually(lambda: ImageGrab.grab(xdisplay=display).getpixel((400, 300)) == (0, 0, 255))
    process.send_signal(signal.SIGINT)
    finishes(process, -signal.SIGINT)


def test_exit_with_a_window_and_a_thread_still_showing(start, display):
    program = """
        import threading, time
        viewer = cuglass.Viewer()
        viewer.show(red)
        def show():
            while viewer.is_open:
                viewer.show(red)
        threading.Thread(target=show, daemon=True).start()
        time.sleep(0.3)
        print(viewer.is_open)
    """
    assert finishes(start(program, DISPLAY=display)) == "True\n"


def test_a_cuda_window_lets_a_graph_be_captured_and_exit_with_loans(start, display, torch):
    program = """
        import sys, time, torch
        viewer, tensor, graph = cuglass.Viewer(), torch.tensor(red).cuda(), torch.cuda.CUDAGraph()
        tensor.flip(2)
        viewer.show(tensor)
        with torch.cuda.graph(graph):
            flipped = tensor.flip(2)
            time.sleep(0.3)
        graph.replay()
        viewer.show(flipped)
        kept = torch.from_dlpack(viewer.buffer((9, 3)).lend().__enter__())
        viewer.wait()
    """
    process = start(program, DISPLAY=display)
    eventually(
        lambda: process.poll() is not None or ImageGrab.grab(xdisplay=display).getpixel((400, 300)) == (0, 0, 255)
    )
    process.send_signal(signal.SIGINT)
    finishes(process, -signal.SIGINT)


@pytest.mark.skipif(not Path(cuglass.__file__).with_name("loaders").exists(), reason="needs micromamba at the build")
def test_the_wheel_has_a_vulkan_loader_for_a_system_with_none(start, tmp_path):
    program = """
        assert np.asarray(cuglass.imshow(red))[0, 0].tolist() == [255, 0, 0, 255]
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libvulkan.so" in line})
        """
    own = finishes(start("import ctypes.util\nprint(ctypes.util.find_library('vulkan'))"))
    assert "None" in own or "/cuglass/" not in finishes(start(program))
    # The search for a library ends at a broken file.
    (tmp_path / "libvulkan.so.1").touch()
    search = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert finishes(start(program, LD_LIBRARY_PATH=search)).strip().endswith("/cuglass/loaders/libvulkan.so.1")
