"""What `show` costs, beside a copy to the host. It needs PyTorch. docs/performance.md has the method."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import cuglass

Cases = dict[str, tuple[Callable[[], object], int]]


def measure(cases: Cases) -> dict[str, float]:
    """Microseconds a call, from an idle GPU to an idle GPU: the median of five batches, which take turns."""
    samples: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(6):
        for name, (call, count) in cases.items():
            call()  # The case before may have left the viewer with memory for another kind of array.
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                call()
            torch.cuda.synchronize()
            samples[name].append((time.perf_counter() - start) * 1e6 / count)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def training_step() -> Callable[[], None]:
    """One Adam step of a small network that fits a picture."""
    layers = [torch.nn.Sequential(torch.nn.Conv2d(64, 64, 3, padding=1), torch.nn.ReLU()) for _ in range(6)]
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 1), *layers, torch.nn.Conv2d(64, 3, 1)).cuda()
    optimiser, target = torch.optim.Adam(network.parameters()), torch.rand(1, 3, 384, 384, device="cuda")

    def step() -> None:
        optimiser.zero_grad()
        (network(target) - target).square().mean().backward()
        optimiser.step()

    return step


def cases(viewer: cuglass.Viewer, width: int, height: int, folder: Path) -> Cases:
    picture = torch.linspace(0, 1, height * width * 3, device="cuda").reshape(height, width, 3)
    on_host = picture.cpu().numpy()
    return {
        "python/cpu-copy": (lambda: picture.cpu().numpy(), 10),
        "python/show-numpy": (lambda: viewer.show(on_host), 3),
        "python/show": (lambda: viewer.show(picture), 2000),
        "python/picture": (viewer.picture, 3),
        "python/save": (lambda: viewer.save(folder / "frame.png"), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case and size")
    as_json = parser.parse_args().json

    def report(cases: Cases, width: int, height: int) -> None:
        for name, us in measure(cases).items():
            row = {"case": name, "width": width, "height": height, "us": round(us, 2)}
            print(json.dumps(row) if as_json else f"{name:<24}{f'{width}×{height}':>12}{us:>12.1f} µs")

    with cuglass.Viewer() as viewer, TemporaryDirectory() as folder:
        for width, height in [(333, 77), (1920, 1080), (3840, 2160)]:
            report(cases(viewer, width, height, Path(folder)), width, height)
        step, picture = training_step(), torch.rand(1080, 1920, 3, device="cuda")

        def watched() -> None:
            step()
            viewer.show(picture)

        report({"python/train-alone": (step, 150), "python/train-watched": (watched, 150)}, 1920, 1080)


if __name__ == "__main__":
    main()
