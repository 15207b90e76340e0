"""What a texture costs as a CUDA tensor, beside the host's way and the driver's own calls. It needs moderngl."""

import ctypes
from collections.abc import Callable

import moderngl
import numpy as np
import torch

import cuglass
from bench import measure

GL_TEXTURE_2D = 0x0DE1
DEVICE_MEMORY, ARRAY_MEMORY = 2, 3


def by_hand(texture: moderngl.Texture) -> Callable[[], torch.Tensor]:
    """Map, copy and unmap, on the driver's own calls."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(driver, name)(*arguments)
        assert status == 0, f"{name} gave {status}"

    resource, array = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuGraphicsGLRegisterImage", ctypes.byref(resource), texture.glo, GL_TEXTURE_2D, 0)
    row_bytes = 4 * texture.width

    def read() -> torch.Tensor:
        tensor = torch.empty(texture.height, texture.width, 4, dtype=torch.uint8, device="cuda")
        call("cuGraphicsMapResources", 1, ctypes.byref(resource), None)
        call("cuGraphicsSubResourceGetMappedArray", ctypes.byref(array), resource, 0, 0)
        # CUDA_MEMCPY2D has x, y, the kind of memory, a host address, a device address, an array and a pitch for each end.
        source = [0, 0, ARRAY_MEMORY, 0, 0, array.value or 0, 0]
        destination = [0, 0, DEVICE_MEMORY, 0, tensor.data_ptr(), 0, row_bytes]
        call("cuMemcpy2DAsync_v2", (ctypes.c_uint64 * 16)(*source, *destination, row_bytes, texture.height), None)
        call("cuGraphicsUnmapResources", 1, ctypes.byref(resource), None)
        return tensor

    return read


def run(context: moderngl.Context, width: int, height: int) -> None:
    own, raw = (context.texture((width, height), 4) for _ in range(2))
    host = np.empty((height, width, 4), np.uint8)

    def through_host() -> torch.Tensor:
        own.read_into(host)
        return torch.from_numpy(host).cuda()

    def after_drawing(texture: moderngl.Texture, read: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
        target = context.framebuffer([texture])

        def frame() -> torch.Tensor:
            target.clear(0.2, 0.2, 0.2, 0.2)
            return read()

        assert bool((frame() == 51).all())
        return frame

    with cuglass.GlTexture(own.glo) as shared:
        times = measure(
            {
                "python/gl-read-host": (after_drawing(own, through_host), 20),
                "python/gl-read-raw": (after_drawing(raw, by_hand(raw)), 200),
                "python/gl-read": (after_drawing(own, shared.read), 200),
            }
        )
    for name, us in times.items():
        print(f"{name:<24}{f'{width}×{height}':>12}{us:>12.1f} µs")


if __name__ == "__main__":
    torch.zeros(1, device="cuda")
    gl = moderngl.create_context(standalone=True, backend="egl", require=450)  # type: ignore[arg-type, unused-ignore]
    for size in [(333, 77), (1920, 1080), (3840, 2160)]:
        run(gl, *size)
