"""What the tests of files and processes share."""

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
