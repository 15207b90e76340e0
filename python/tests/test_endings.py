"""What a loop and its files come to, however the program ends."""

import os
import signal
import stat

import numpy as np
import pytest
from helpers import decoded, eventually, finishes, grey, needs_ffmpeg
from PIL import Image

import cuglass


def test_a_loop_with_no_window_to_close_ends(start):
    loop = """
        for options in [{}, {"window": False}]:
            viewer, count = cuglass.Viewer(**options), 0
            while viewer.is_open and count < 400:
                viewer.show(red)
                count += 1
            print(count)
    """
    assert finishes(start(loop)) == "300\n400\n"


@needs_ffmpeg
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_every_frame_under_the_name_asked_for(start, tmp_path, name):
    program = f"""
        import os, signal, time
        viewer = cuglass.Viewer(out="run.mp4")
        for _ in range(100):
            viewer.show(red)
        os.kill(os.getpid(), signal.{name})
        time.sleep(60)
    """
    finishes(start(program), -getattr(signal, name))
    # After SIGKILL, ffmpeg completes the file by itself.
    eventually(lambda: name != "SIGKILL" or len(decoded(tmp_path / "run.mp4", check=False)) == 100)
    assert len(decoded(tmp_path / "run.mp4")) == 100 and os.listdir(tmp_path) == ["run.mp4"]


def test_sigterm_leaves_the_last_picture_and_every_numbered_one(start, tmp_path, uploading):
    program = f"""
        import os, signal, time
        {uploading}
        last, each = cuglass.Viewer(out="last.png"), cuglass.Viewer(out="%02d.png")
        for level in range(20):
            last.show(upload(red * 0 + level))
            each.show(upload(red * 0 + level))
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    """
    finishes(start(program), -signal.SIGTERM)
    assert len(os.listdir(tmp_path)) == 21
    for name in ["last.png", "19.png"]:
        np.testing.assert_array_equal(Image.open(tmp_path / name), grey(19))


def test_sigterm_saves_a_recent_frame_of_a_loop_that_is_ahead_of_the_gpu(start, tmp_path, torch):
    program = """
        import os, signal, torch
        viewer = cuglass.Viewer(out="last.png")
        old, new = (torch.from_numpy(red * 0 + level).cuda() for level in [7, 19])
        viewer.show(old)
        viewer.picture()
        for step in range(20_000):
            torch.cuda._sleep(1_000_000)
            viewer.show(new)
            if step == 2000:
                os.kill(os.getpid(), signal.SIGTERM)
    """
    finishes(start(program), -signal.SIGTERM)
    np.testing.assert_array_equal(Image.open(tmp_path / "last.png"), grey(19))


def test_a_program_keeps_its_own_handler_of_sigterm(start, tmp_path):
    program = """
        import os, signal
        signal.signal(signal.SIGTERM, lambda *_: print("mine"))
        viewer = cuglass.Viewer(out="%d.png")
        viewer.show(red)
        os.kill(os.getpid(), signal.SIGTERM)
        viewer.show(red)
    """
    assert finishes(start(program)) == "mine\n" and len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("name", [pytest.param("a.mp4", marks=needs_ffmpeg), "a.png", "%d.png"])
def test_a_change_of_folder_moves_no_file(tmp_path, monkeypatch, name):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with cuglass.Viewer(out=name) as viewer:
        os.chdir("elsewhere")
        viewer.show(grey(9))
    assert (tmp_path / name.replace("%d", "0")).stat().st_size > 0 and not os.listdir()


@pytest.mark.parametrize("kind", [pytest.param("mp4", marks=needs_ffmpeg), "png"])
def test_a_link_is_followed_and_the_mode_is_kept(tmp_path, kind):
    target, link = tmp_path / f"target.{kind}", tmp_path / f"link.{kind}"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target.name)
    with cuglass.Viewer(out=link) as viewer:
        viewer.show(grey(9))
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.stat().st_size > 3 and len(os.listdir(tmp_path)) == 2


@needs_ffmpeg
def test_of_two_writers_to_one_video_the_later_is_left_whole(tmp_path):
    with cuglass.Viewer(out=tmp_path / "a.mp4") as first, cuglass.Viewer(out=tmp_path / "a.mp4") as second:
        for _ in range(20):
            first.show(grey(50))
            second.show(grey(200))
    np.testing.assert_allclose(decoded(tmp_path / "a.mp4").mean(axis=(1, 2, 3)), [200] * 20, atol=4)
    assert os.listdir(tmp_path) == ["a.mp4"]


def test_an_earlier_video_outlives_an_ffmpeg_that_fails(tmp_path, monkeypatch):
    (tmp_path / "ffmpeg").write_text("#!/bin/sh\necho no such encoder >&2; exit 1")
    (tmp_path / "ffmpeg").chmod(0o700)
    (tmp_path / "a.mp4").write_text("precious")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(cuglass.Error, match="no such encoder"), cuglass.Viewer(out=tmp_path / "a.mp4") as viewer:
        viewer.show(grey(1))
    assert (tmp_path / "a.mp4").read_text() == "precious" and len(os.listdir(tmp_path)) == 2


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a.png").symlink_to("pipe")
    with pytest.raises(cuglass.Error, match="a pipe"):
        cuglass.Viewer(out=tmp_path / "a.png")
    assert (tmp_path / "pipe").is_fifo()


@needs_ffmpeg
def test_a_gif_gets_every_frame(tmp_path):
    with cuglass.Viewer(out=tmp_path / "a.gif") as viewer:
        for shift in range(30):
            viewer.show(np.roll(np.eye(64), shift, 1))
    assert Image.open(tmp_path / "a.gif").n_frames == 30


@pytest.mark.parametrize("name", ["50%done.png", "my%20dog.png"])
def test_a_percent_sign_is_part_of_a_name(tmp_path, name):
    with cuglass.Viewer(out=tmp_path / name) as viewer:
        viewer.show(grey(1))
        viewer.show(grey(2))
    assert os.listdir(tmp_path) == [name]


def test_a_missing_ffmpeg_is_found_before_the_first_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(cuglass.Error, match="ffmpeg"):
        cuglass.Viewer(out=tmp_path / "a.mp4")
