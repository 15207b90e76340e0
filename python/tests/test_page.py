"""The page, in Chromium."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import eventually
from PIL import Image
from remote import Proxy, has_colour

import cuglass

RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 220, 30), (30, 30, 220), (220, 220, 30)


def plain(colour):
    return np.full((48, 64, 3), colour, "uint8")


def screenshot(page):
    return np.int16(Image.open(io.BytesIO(page.screenshot())))


def sees(page, colour, at=(0.5, 0.7)):
    eventually(lambda: has_colour(screenshot(page), colour, at))


def has_size(page, pixels):
    eventually(lambda: page.locator("canvas").evaluate("canvas => [canvas.width, canvas.height]") == list(pixels))


def says(page, text):
    page.get_by_role("status").filter(has_text=text).wait_for()


def test_the_page_shows_each_pixel_in_its_place_and_fetches_nothing(served, open_page):
    picture = np.uint8([[RED, GREEN], [BLUE, YELLOW]]).repeat(240, 0).repeat(320, 1)
    # Chroma at half the resolution, which a moving picture has, would blend these columns.
    picture[400:416, 0:64:2] = RED
    served.show(picture)
    page = open_page(served.link)
    sees(page, YELLOW, (0.75, 0.75))
    page.keyboard.press("h")
    eventually(lambda: np.abs(screenshot(page)[..., :3] - picture).max() <= 16)
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_the_view_follows_the_size_and_density_of_the_page(served, open_page):
    served.show(plain(RED))
    page = open_page(served.link, (300, 200), density=2)
    for points in [(300, 200), (411, 333)]:
        page.set_viewport_size({"width": points[0], "height": points[1]})
        pixels = (2 * points[0], 2 * points[1])
        has_size(page, pixels)
        assert served.input().size == pixels
        sees(page, RED)


def test_the_pointer_the_keys_and_the_pause_come_back(served, open_page):
    served.show(plain(RED))
    page = open_page(served.link, density=2)
    has_size(page, (1280, 960))
    page.mouse.move(480, 120)
    page.mouse.down()
    page.keyboard.down("w")
    eventually(lambda: served.input().keys == ["w"])
    now = served.input()
    assert (now.pointer, now.pressed, now.paused) == (pytest.approx((0.75, 0.25), abs=0.01), True, False)
    page.keyboard.press("Space")
    eventually(lambda: served.input().paused)

    page.close()
    eventually(lambda: served.input().keys == [] and not served.input().pressed)


def test_a_drag_orbits_the_camera_and_the_wheel_moves_it(served, open_page):
    served.set_camera((0, 0, 0), 2, yaw=0, pitch=0)
    served.show(plain(RED), orbit=True)
    page = open_page(served.link)
    has_size(page, (640, 480))

    def eye():
        return np.array(served.input().camera_to_world)[:3, 3]

    assert eye() == pytest.approx([0, 0, 2])
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(420, 300, steps=4)
    page.mouse.up()
    eventually(lambda: eye() == pytest.approx([-2 * np.sin(1), 0, 2 * np.cos(1)], abs=1e-3))
    page.mouse.wheel(0, 100)
    eventually(lambda: np.linalg.norm(eye()) == pytest.approx(2.3))


def test_a_slider_and_a_check_box_follow_the_mouse(served, open_page):
    def values():
        return served.slider("gain", 0, 10, 2), served.checkbox("grid")

    assert values() == (2, False)
    served.show(plain(RED))
    page = open_page(served.link)
    has_size(page, (640, 480))
    page.mouse.click(128, 70)
    page.mouse.click(20, 92)
    eventually(lambda: values() == (pytest.approx(5), True))


def test_two_pages_watch_at_once_and_are_told_of_the_end(served, open_page):
    pages = [open_page(served.link), open_page(served.link, (400, 300))]
    for colour in [RED, GREEN]:
        served.show(plain(colour))
        for page in pages:
            sees(page, colour)
    served.show(plain(BLUE))
    served.close()
    for page in pages:
        says(page, "The program has ended.")
        sees(page, BLUE)


def test_the_page_reconnects_by_itself(served, open_page):
    served.show(plain(RED))
    with Proxy(served.link) as proxy:
        page = open_page(proxy.link)
        sees(page, RED)
        proxy.is_down = True
        proxy.cut()
        page.get_by_role("status").filter(has_text="Reconnecting").or_(page.get_by_text("cannot be reached")).wait_for()
        served.show(plain(GREEN))
        proxy.is_down = False
        sees(page, GREEN)
        page.get_by_role("status").wait_for(state="hidden")


def test_a_wrong_token_gets_no_page(served, open_page):
    page = open_page(served.link[:-1])
    assert "token is missing or wrong" in page.inner_text("body")
    assert page.locator("canvas").count() == 0


def test_a_title_and_a_caption_stay_text(open_page):
    text = '</script><img src=x onerror="throw 1">{script}&amp; é'
    with cuglass.Viewer(text, window=False, serve="127.0.0.1:0") as viewer:
        viewer.caption(text)
        viewer.show(plain(RED))
        page = open_page(viewer.link)
        sees(page, RED)
        assert (page.title(), page.locator("img").count()) == (text, 0)


CELLS = [
    """\
import cuglass, numpy as np, os, time
viewer = cuglass.Viewer(size=(320, 240))
display(viewer)
viewer.show(np.full((48, 64, 3), (220, 30, 30), "uint8"))
while not os.path.exists("seen"): time.sleep(0.05)
viewer.show(np.full((48, 64, 3), (30, 220, 30), "uint8"))""",
    "while not viewer.input().paused: time.sleep(0.05)\nprint('paused')",
    """\
import threading
def loop():
    while "b" not in viewer.input().presses: time.sleep(0.05)
    viewer.show(np.full((48, 64, 3), (30, 30, 220), "uint8"))
threading.Thread(target=loop).start()""",
]


@pytest.fixture
def jupyter(tmp_path):
    """The link to a notebook of `CELLS`, in a new JupyterLab."""
    nbformat = pytest.importorskip("nbformat", reason="needs JupyterLab")
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "live.ipynb")
    token = os.urandom(16).hex()
    options = f"""--no-browser --allow-root --ip=127.0.0.1 --IdentityProvider.token={token} --LabApp.news_url=None
        --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate --LabApp.extension_manager=readonly"""
    folders = {name: str(tmp_path / name) for name in ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]}
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders, stderr=errors) as lab,
    ):
        try:
            eventually(lambda: "http://127.0.0.1:" in log.read_text())
            port = log.read_text().split("http://127.0.0.1:")[1].split("/")[0]
            yield f"http://127.0.0.1:{port}/doc/tree/live.ipynb?token={token}"
        finally:
            lab.terminate()


def test_a_notebook_has_a_live_cell(jupyter, open_page, tmp_path):
    page = open_page(jupyter, (1000, 800))
    page.get_by_text("| Idle").wait_for()
    page.locator(".cm-content").first.press("Shift+Enter")
    canvas = page.locator(".jp-OutputArea canvas")
    sees(canvas, RED)
    (tmp_path / "seen").touch()
    sees(canvas, GREEN)
    canvas.click()
    page.keyboard.press("Space")
    page.locator(".cm-content").nth(1).press("Control+Enter")
    page.locator(".jp-OutputArea").get_by_text("paused").wait_for()
    page.screenshot(path=tmp_path / "notebook.png")
    page.locator(".cm-content").nth(2).press("Control+Enter")
    canvas.click()
    page.keyboard.press("Space")
    page.keyboard.press("b")
    sees(canvas, BLUE)
