"""Prints the PTX of a Numba kernel. This needs no GPU."""

from numba import cuda, float32, void


def axpy(y, x, a):
    at = cuda.grid(1)
    if at < y.size:
        y[at] += a * x[at]


print(cuda.compile_ptx(axpy, void(float32[::1], float32[::1], float32), cc=(6, 0))[0])
