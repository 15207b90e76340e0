"""Textures and buffers of a moderngl context, as tensors."""

import gc
import threading

import numpy as np
import pytest

import cuglass


@pytest.fixture
def context(torch, moderngl):
    context = moderngl.create_context(standalone=True, backend="egl", require=450)
    yield context
    context.__exit__(None, None, None)  # A context that is released stays current.
    context.release()


def texels(texture, dtype):
    return np.frombuffer(texture.read(), dtype).reshape(texture.height, texture.width, texture.components)


def test_with_no_context_that_is_named():
    for kind in [cuglass.GlTexture, cuglass.GlBuffer]:
        with pytest.raises(cuglass.Error, match="no OpenGL context is current"):
            kind(1)


@pytest.mark.parametrize(
    ("name", "dtype", "channels"), [("f1", "uint8", 4), ("f2", "float16", 2), ("f4", "float32", 1), ("i4", "int32", 4)]
)
def test_a_texture_gives_and_takes_its_own_numbers(context, torch, name, dtype, channels):
    numbers = np.random.default_rng(1).integers(0, 256, (19, 131, channels)).astype(dtype)
    texture = context.texture((131, 19), channels, numbers.tobytes(), dtype=name)
    with cuglass.GlTexture(texture.glo) as shared, torch.cuda.stream(torch.cuda.Stream()):
        assert (shared.shape, shared.dtype) == (numbers.shape, dtype)
        tensor = shared.read()
        np.testing.assert_array_equal(tensor.cpu(), numbers)
        shared.write(tensor.flip(0))
        np.testing.assert_array_equal(texels(texture, dtype), numbers[::-1])
        assert shared.read(tensor) is tensor
        np.testing.assert_array_equal(tensor.cpu(), numbers[::-1])


def test_a_read_follows_each_draw(context, torch):
    texture = context.texture((640, 480), 4)
    target = context.framebuffer([texture])
    with cuglass.GlTexture(texture.glo) as shared:
        frames = []
        for level in range(50):
            target.clear(level / 255, 0, 0, 1)
            frames.append(shared.read()[..., 0])
        assert [frame.unique().tolist() for frame in frames] == [[level] for level in range(50)]


def test_a_picture_of_any_type_and_strides_is_converted(context, torch, cupy):
    steps = np.random.default_rng(1).integers(0, 256, (3, 19, 131))
    texture = context.texture((131, 19), 4)
    with cuglass.GlTexture(texture.glo) as shared:
        for planes in [torch.tensor(steps / 255).float().cuda(), cupy.asarray(steps, "uint8")]:
            texture.write(bytes(131 * 19 * 4))
            shared.write(planes.swapaxes(0, 2).swapaxes(0, 1))
            np.testing.assert_array_equal(texels(texture, "uint8"), np.dstack([*steps, np.full((19, 131), 255)]))


def test_a_buffer_is_read_written_and_lent(context, torch):
    numbers = np.arange(30, dtype="float32").reshape(10, 3)
    buffer = context.buffer(numbers.tobytes())
    shared = cuglass.GlBuffer(buffer.glo, (10, 3))
    np.testing.assert_array_equal(shared.read().cpu(), numbers)
    shared.write(torch.tensor(numbers.T.copy() + 1).cuda().T)
    with shared.lend() as lent:
        torch.from_dlpack(lent).mul_(2)
        with pytest.raises(cuglass.Error, match="lent"):
            shared.read()
    np.testing.assert_array_equal(np.frombuffer(buffer.read(), "float32"), 2 * numbers.ravel() + 2)
    with pytest.raises(cuglass.Error, match="not lent"):
        lent.__dlpack__()
    with pytest.raises(cuglass.Error, match="still has"):
        shared.close()
    del lent
    gc.collect()
    shared.close()
    with pytest.raises(ValueError, match="room for 15 of float64"):
        cuglass.GlBuffer(buffer.glo, (10, 3), "float64")


def test_a_wrong_shape_place_thread_context_or_name_is_named(context, torch):
    import moderngl

    texture = context.texture((8, 4), 4)
    shared = cuglass.GlTexture(texture.glo)
    with pytest.raises(ValueError, match=r"\[8, 4, 4\].*\[4, 8, 4\]"):
        shared.write(torch.zeros(8, 4, 4, device="cuda"))
    with pytest.raises(ValueError, match="float32.*uint8"):
        shared.read(torch.zeros(4, 8, 4, device="cuda"))
    with pytest.raises(ValueError, match="not on CUDA device"):
        shared.write(np.zeros((4, 8, 4), "uint8"))

    errors = []
    thread = threading.Thread(target=lambda: errors.append(pytest.raises(cuglass.Error, shared.read)))
    thread.start()
    thread.join()
    errors[0].match("another thread")

    other = moderngl.create_context(standalone=True, backend="egl", require=450)
    with pytest.raises(cuglass.Error, match="another OpenGL context"):
        shared.read()
    other.release()
    with context:
        texture.release()
        with pytest.raises(cuglass.Error, match="deleted"):
            shared.read()
        shared.close()
        with pytest.raises(cuglass.Error, match="closed"):
            shared.read()
        with pytest.raises(cuglass.Error, match="999"):
            cuglass.GlTexture(999)
