"""What the tests share."""

import shutil
import subprocess
import time

import numpy as np
import pytest

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def grey(level, shape=(32, 48)):
    return np.full((*shape, 3), level, "uint8")


def decoded(video, check=True):
    command = ["ffmpeg", "-loglevel", "error", "-i", video, *"-f rawvideo -pix_fmt rgb24 -".split()]
    frames = subprocess.run(command, stdout=subprocess.PIPE, timeout=60, check=check).stdout
    return np.frombuffer(frames, "uint8").reshape(-1, 32, 48, 3)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finishes(process, status=0):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == status and "panic" not in errors, errors
    return output


MAGENTA = [255, 0, 255, 255]


def levels(shape, dtype):
    """An array, and the bytes that it stands for. No value is near the middle between two."""
    steps = np.random.default_rng(1).integers(0, 256, shape)
    if dtype == "bool":
        return steps > 127, (steps > 127) * 255
    return (steps * {"uint8": 1, "uint16": 257}.get(dtype, 1 / 255)).astype(dtype), steps


def rgba(steps):
    if steps.ndim == 2 or steps.shape[2] == 1:
        steps = np.dstack([steps] * 3)
    padding = np.broadcast_to([0, 0, 0, 255], (*steps.shape[:2], 4))[..., steps.shape[2] :]
    return np.dstack([steps, padding])


def shown(viewer, array, **options):
    viewer.show(array, **options)
    return np.asarray(viewer.picture())
