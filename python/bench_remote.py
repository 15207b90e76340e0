"""What a remote viewer costs, beside encoding on the host. docs/performance.md has the method.

The `input` case needs only NumPy. The others need PyTorch, OpenCV and scikit-image.
"""

import argparse
import multiprocessing
import statistics
import struct
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import cuglass

sys.path.append(str(Path(__file__).parent / "tests"))
from remote import Client, Proxy

SIZE = (1920, 1080)
LOOPBACK = "127.0.0.1:0"


def report(name: str, value: float, unit: str, note: str = "") -> None:
    print(f"{name:<28}{value:>10.1f} {unit:<4}{note}", flush=True)


def photograph(path: Path | None, size: tuple[int, int]) -> NDArray[np.uint8]:
    if path is None:
        from skimage import data

        picture = Image.fromarray(data.astronaut())
    else:
        picture = Image.open(path).convert("RGB")
    # Tiling keeps the detail that enlarging would smooth away.
    tiles = (-(-size[1] // picture.height), -(-size[0] // picture.width), 1)
    return np.tile(np.asarray(picture), tiles)[: size[1], : size[0]].copy()


def frame(path: Path | None, size: tuple[int, int]) -> None:
    """From `show` until a client on loopback has the frame, beside the usual way to get its bytes."""
    import cv2
    import torch

    first = torch.from_numpy(photograph(path, size)).cuda() / 255
    pictures = [first.roll(8 * shift, 1) for shift in range(4)]

    def on_host(picture: Any) -> None:
        cv2.imencode(".jpg", (picture * 255).byte().cpu().numpy(), [cv2.IMWRITE_JPEG_QUALITY, 85])

    theirs, ours, lengths = [], [], []
    with cuglass.Viewer(window=False, serve=LOOPBACK) as viewer, Client(viewer.link, size) as client:
        for index in range(100):
            picture = pictures[index % len(pictures)]
            # A viewer draws 60 frames a second at most, and a frame that comes sooner waits for its turn.
            client.receive_for(0.04, decode=False)
            start = time.perf_counter()
            viewer.show(picture)
            client.receive_picture(decode=False)
            ours.append(time.perf_counter() - start)
            lengths.append(len(client.last))
            assert index < 20 or struct.unpack_from("<3I", client.last, 4) == (*size, 1), "the frame was shrunk"
            on_host(picture)
            start = time.perf_counter()
            on_host(picture)
            theirs.append(time.perf_counter() - start)
    name = f"{size[0]}×{size[1]}"
    report("remote/cpu-jpeg", 1e6 * statistics.median(theirs[20:]), "µs", name)
    report("remote/frame", 1e6 * statistics.median(ours[20:]), "µs", f"{name}, {statistics.median(lengths):.0f} bytes")


def watch(link: str, is_watching: Any, pictures: Any) -> None:
    """A client in a process of its own, as a browser is."""
    with Client(link, SIZE) as client:
        was_watching = True
        while not (client.texts and client.texts[-1] == {"type": "ended"}):
            if is_watching.value != was_watching:
                was_watching = not was_watching
                client.send("watching", value=was_watching)
            pictures.value += client.receive(0.02, decode=False)


def training(path: Path | None) -> None:
    """A training step alone, and with a frame shown after it that a client takes."""
    import torch

    from bench import training_step

    step = training_step()
    first = torch.from_numpy(photograph(path, SIZE)).cuda() / 255
    frames = [first.roll(8 * shift, 1) for shift in range(7)]
    processes = multiprocessing.get_context("spawn")
    is_watching, pictures = processes.Value("b", False), processes.Value("i", 0)
    times: dict[bool, list[float]] = {False: [], True: []}
    rates = []
    with cuglass.Viewer(window=False, serve=LOOPBACK) as viewer:
        processes.Process(target=watch, args=(viewer.link, is_watching, pictures), daemon=True).start()
        for is_watched in [False, True] * 6:
            is_watching.value = is_watched
            time.sleep(0.3)
            start, before = time.perf_counter(), pictures.value
            for index in range(300):
                step()
                if is_watched:
                    viewer.show(frames[index % len(frames)])
            torch.cuda.synchronize()
            times[is_watched].append(time.perf_counter() - start)
            if is_watched:
                rates.append((pictures.value - before) / times[True][-1])
    alone, watched = (1e6 * statistics.median(times[key][1:]) / 300 for key in times)
    report("remote/train-alone", alone, "µs")
    note = f"{100 * alone / watched:.1f}% of the rate, with {statistics.median(rates[1:]):.0f} frames a second"
    report("remote/train-watched", watched, "µs", note)


def input_to_picture(path: Path | None, size: tuple[int, int]) -> None:
    """From a key press until the picture shows it, for a minute on a slow link that a moving photograph fills."""
    first = photograph(path, size)
    frames = [np.roll(first, 8 * shift, 1) for shift in range(7)]

    def loop(viewer: cuglass.Viewer) -> None:
        presses = index = 0
        while not stop.wait(1 / 60):
            presses += len(viewer.input().presses)
            index += 1
            picture = frames[index % len(frames)]
            picture[-128:, -128:] = 255 * (presses % 2)
            viewer.show(picture)

    stop = threading.Event()
    delays: list[float] = []
    with cuglass.Viewer(window=False, serve=LOOPBACK) as viewer, Proxy(viewer.link, 10e6, 0.05) as proxy:
        thread = threading.Thread(target=loop, args=[viewer])
        thread.start()
        try:
            with Client(proxy.link, size) as client:
                client.receive_for(2)
                end = time.monotonic() + 70
                while (start := time.monotonic()) < end:
                    client.press("x")
                    while (client.canvas.getpixel((size[0] - 64, size[1] - 64))[0] > 128) == len(delays) % 2:
                        assert time.monotonic() < start + 10, "the key press was lost"
                        client.receive(1)
                    delays.append(time.monotonic() - start)
                    client.receive_for(0.3)
        finally:
            stop.set()
            thread.join()
    for name, part in [("first", delays[:20]), ("last", delays[-20:])]:
        report(f"remote/input-{name}", 1e3 * statistics.median(part), "ms", f"at most {1e3 * max(part):.0f}")


def memory() -> None:
    """The GPU's memory that a served viewer holds."""
    import torch

    for shape in [(64, 64), (8192, 16384)]:
        array = torch.rand(shape, device="cuda")
        torch.cuda.synchronize()
        before = torch.cuda.mem_get_info()[0]
        with cuglass.Viewer(window=False, serve=LOOPBACK) as viewer, Client(viewer.link, (1280, 720)) as client:
            for _ in range(8):
                viewer.show(array)
                client.receive_for(0.05)
            report("remote/memory", (before - torch.cuda.mem_get_info()[0]) / 2**20, "MiB", f"{shape[0]}×{shape[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="any of memory, frame, train and input; by default all")
    parser.add_argument("--photograph", type=Path, help="by default, scikit-image's astronaut")
    parser.add_argument("--size", type=int, nargs=2, default=SIZE, help="of the frame and input cases")
    arguments = parser.parse_args()
    path, size = arguments.photograph, (arguments.size[0], arguments.size[1])
    cases: dict[str, Callable[[], None]] = {
        "memory": memory,
        "frame": lambda: frame(path, size),
        "train": lambda: training(path),
        "input": lambda: input_to_picture(path, size),
    }
    for name in arguments.cases or cases:
        cases[name]()


if __name__ == "__main__":
    main()
