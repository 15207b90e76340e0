"""The server, with scripted clients."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import decoded, eventually, finishes, grey, needs_ffmpeg
from remote import PATIENCE, Client, Proxy, address_of, has_colour, open_socket
from websockets.exceptions import ConnectionClosed, InvalidStatus

import cuglass


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (480, 640, 3), "uint8")


@contextlib.contextmanager
def serving(command):
    """Runs a program, and gives the link that it prints."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "http://" in line).split()[-1]
        finally:
            process.terminate()


def is_disconnected(connection):
    with pytest.raises(ConnectionClosed):
        for _ in range(1000):
            connection.recv(PATIENCE)
    return True


def test_a_client_gets_the_newest_frame_of_any_library(served, upload):
    served.show(upload(grey(50)))
    with Client(served.link) as client:
        client.sees(50)
        for level in range(51, 201):
            served.show(upload(grey(level)))
        client.sees(200)
        assert client.texts[0] == {"type": "hello", "title": "served"}


def test_a_client_that_returns_does_not_start_with_an_old_frame(served):
    served.show(grey(50))
    with Client(served.link) as client:
        client.send("key", key="x", down=True)
        client.sees(50)
        eventually(lambda: served.input().keys == ["x"])
    eventually(lambda: served.input().keys == [])
    served.show(grey(200))
    # This waits for the display thread, which has then seen that nobody is watching.
    served.picture()
    with Client(served.link) as client:
        assert client.until(lambda _: True)[120, 160, 0] == pytest.approx(200, abs=4)


def test_the_end_reaches_a_client_on_a_slow_link(start):
    loop = "while not viewer.input().pressed: pass\nviewer.show(red[..., ::-1])"
    process = start(f"viewer = cuglass.Viewer(serve='127.0.0.1:0')\nprint(viewer.link)\nviewer.show(red)\n{loop}")
    with Proxy(process.stdout.readline().strip(), 1e6, 0.2) as proxy, Client(proxy.link) as client:
        client.sees((255, 0, 0))
        client.send("button", button=0, down=True)
        assert has_colour(client.until(lambda _: client.texts[-1] == {"type": "ended"}), (0, 0, 255))
    finishes(process)


def test_the_link_is_printed_and_on_loopback(start):
    process = start("print(cuglass.Viewer().link)", CUGLASS_SERVE="1")
    link, errors = process.communicate(timeout=90)
    host, port = address_of(link)
    assert host == "127.0.0.1" and link in errors and f"ssh -L {port}:127.0.0.1:{port} " in errors
    assert "no display" not in errors


def test_with_no_display_the_warning_names_the_browser(start):
    assert "CUGLASS_SERVE=1" in start("cuglass.Viewer().show(red)").communicate(timeout=90)[1]


def test_a_port_in_use_is_named_and_a_closed_viewer_frees_its_own(served):
    port = address_of(served.link)[1]
    with pytest.raises(cuglass.Error, match=f"{port} is in use"):
        cuglass.Viewer(serve=port)
    served.close()
    with cuglass.Viewer(serve=port) as second:
        assert address_of(second.link)[1] == port


def test_a_socket_needs_the_token_and_the_origin(served):
    for link, origin in [(served.link + "0", None), (served.link, "http://127.0.0.1:1")]:
        with pytest.raises(InvalidStatus, match="403"), open_socket(link, origin=origin):
            pass


def test_a_ninth_client_is_refused_until_one_leaves(served):
    served.show(grey(90))
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(served.link)) for _ in range(8)]
        with pytest.raises(InvalidStatus, match="503"):
            Client(served.link)
        clients[0].closing.close()

        def gets_in():
            with contextlib.suppress(InvalidStatus):
                return stack.enter_context(Client(served.link)).sees(90).any()

        eventually(gets_in)


@pytest.mark.parametrize("garbage", ["", "{", '{"type":"size"}', '{"type":"key"' + " " * 2000, b"\xff" * 10])
def test_garbage_ends_only_its_own_connection(served, garbage):
    served.show(grey(60))
    with Client(served.link) as good, Client(served.link) as bad:
        bad.socket.send(garbage)
        assert is_disconnected(bad.socket)
        served.show(grey(120))
        good.sees(120)


def test_stalled_clients_hold_up_neither_the_loop_nor_another_client(served):
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(address_of(served.link))).sendall(b"GET / HT")
        for _ in range(5):
            stack.enter_context(Client(served.link, (640, 480)))
        good = stack.enter_context(Client(served.link, (640, 480)))
        for level in range(20, 220, 20):
            served.show(noise(level))
            good.receive_for(0.03)
            served.show(grey(level))
            good.sees(level)
        served.close()


def test_a_size_past_the_limit_is_scaled_down(served):
    served.show(grey(70))
    with Client(served.link, (1e9, 1e7)) as client:
        assert client.until(lambda canvas: canvas.shape[1] == 4096).shape == (41, 4096, 3)


def test_a_slow_link_gets_a_coarse_picture_and_then_a_sharp_one(served):
    with Proxy(served.link, rate=4e6, round_trip=0.05) as proxy, Client(proxy.link, (640, 480)) as client:
        client.press("h")
        for seed in range(30):
            served.show(noise(seed))
            client.receive_for(0.03)
        last = np.int16(noise(29))
        assert np.abs(client.until(lambda canvas: canvas.shape == last.shape) - last).mean() > 20
        client.until(lambda canvas: np.abs(canvas - last).mean() < 8)


@needs_ffmpeg
def test_a_video_has_every_frame_at_its_own_size_while_a_client_watches(tmp_path):
    with cuglass.Viewer(out=tmp_path / "a.mkv", serve="127.0.0.1:0") as viewer, Client(viewer.link) as client:
        for level in range(20, 220, 40):
            viewer.show(grey(level))
            assert client.sees(level).shape == (240, 320, 3)
    np.testing.assert_allclose(decoded(tmp_path / "a.mkv").mean((1, 2, 3)), range(20, 220, 40), atol=2)


def test_a_script_that_exits_says_so_and_escape_ends_its_wait(start):
    process = start("viewer = cuglass.Viewer(serve='127.0.0.1:0')\nprint(viewer.link)\nviewer.show(red)\nviewer.wait()")
    with Client(process.stdout.readline().strip()) as client:
        client.sees((255, 0, 0))
        client.send("key", key="Escape", down=True)
        client.until(lambda _: client.texts[-1] == {"type": "ended"})
    finishes(process)


@pytest.mark.skipif("CUGLASS_PROGRAM" not in os.environ, reason="needs a GPU, and the program in CUGLASS_PROGRAM")
def test_the_fluid_is_stirred(tmp_path):
    with (
        serving([os.environ["CUGLASS_PROGRAM"], "demo", "fluid", "--serve=127.0.0.1:0"]) as link,
        Client(link) as client,
    ):
        client.press("h")
        before = client.until(lambda canvas: canvas.shape[0] == 240)[30:90, 40:280].mean()
        client.drag(*[(40 + 8 * step, 60) for step in range(30)], pause=0.02)
        client.until(lambda canvas: canvas[30:90, 40:280].mean() > before + 10)
        client.canvas.save(tmp_path / "fluid.png")


@pytest.mark.usefixtures("torch")
def test_the_example_is_orbited(tmp_path):
    example = Path(__file__).parent.parent / "examples" / "orbit.py"
    with serving([sys.executable, example]) as link, Client(link, (640, 480)) as client:
        # Blue grows with z, so half a turn takes most of it away.
        def blue(canvas):
            return canvas[190:290, 270:370, 2].mean()

        front = blue(client.until(lambda canvas: canvas.shape[0] == 480 and blue(canvas) > 80))
        client.canvas.save(tmp_path / "front.png")
        client.drag((260, 400), (637, 400))
        client.until(lambda canvas: 10 < blue(canvas) < 0.6 * front)
        client.canvas.save(tmp_path / "back.png")
