import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import cuglass

for name in ["DISPLAY", "WAYLAND_DISPLAY"]:
    os.environ.pop(name, None)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Under nohup or in a shell's background, a program inherits SIGHUP or SIGINT as ignored.
PREAMBLE = """\
import signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
import cuglass, numpy as np
red = np.tile(np.uint8([255, 0, 0]), (32, 48, 1))
"""


def need(name):
    """A library that has a GPU. With CUGLASS_NVIDIA set, its absence is a failure."""
    try:
        library = __import__(name)
        found = {
            "torch": lambda: library.cuda.is_available(),
            "cupy": lambda: library.cuda.is_available(),
            "numba": lambda: __import__("numba.cuda").cuda.is_available(),
            "jax": lambda: library.default_backend() == "gpu",
            "moderngl": lambda: True,
        }[name]()
    except ImportError:
        found = False
    if not found:
        (pytest.fail if os.environ.get("CUGLASS_NVIDIA") else pytest.skip)(f"needs {name} and an NVIDIA GPU")
    return library


@pytest.fixture
def torch():
    return need("torch")


@pytest.fixture
def cupy():
    return need("cupy")


@pytest.fixture
def jax():
    return need("jax")


@pytest.fixture
def moderngl():
    return need("moderngl")


@pytest.fixture
def numba():
    return need("numba")


@pytest.fixture(params=["numpy", "torch"])
def uploading(request):
    """A line that defines `upload` in a program."""
    if request.param == "numpy":
        return "upload = np.copy"
    need("torch")
    return "import torch; upload = lambda array: torch.from_numpy(array).cuda()"


@pytest.fixture(params=["numpy", "torch", "cupy", "jax"])
def upload(request):
    """Turns a NumPy array into one of each library's."""
    if request.param == "numpy":
        return np.copy
    library = need(request.param)
    if request.param == "torch":
        return lambda array: library.from_numpy(array.copy()).cuda()
    if request.param == "jax":
        library.config.update("jax_enable_x64", True)
        return library.numpy.asarray
    return library.asarray


@pytest.fixture(scope="session")
def viewer():
    with cuglass.Viewer(window=False) as viewer:
        yield viewer


@pytest.fixture
def display():
    """The name of a new X server's display."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    keyboards = ["-xkbdir", os.environ["XKB_CONFIG_ROOT"]] if "XKB_CONFIG_ROOT" in os.environ else []
    command = ["Xvfb", *"-displayfd 1 -screen 0 640x480x24 -nolisten tcp -noreset".split(), *keyboards]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield ":" + server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="session")
def chromium():
    """A headless browser that reaches only this machine."""
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    program = shutil.which("chromium") or pytest.skip("needs Chromium")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=offline)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """Opens a link in a new window. An error in its script fails the test."""
    pages, errors = [], []

    def open_page(link, size=(640, 480), density=1):
        page = chromium.new_page(viewport={"width": size[0], "height": size[1]}, device_scale_factor=density)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        pages.append(page)
        page.goto(link)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture
def served():
    with cuglass.Viewer("served", window=False, serve="127.0.0.1:0") as viewer:
        yield viewer


@pytest.fixture
def start(tmp_path):
    """Starts a program that has `cuglass`, `np` and a red picture."""
    started = []

    def start(program, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        command = [sys.executable, "-u", "-c", PREAMBLE + textwrap.dedent(program)]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
