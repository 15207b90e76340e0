"""Order with the producer's stream, and shared buffers."""

import gc

import numpy as np
import pytest

import cuglass

SHAPE = (270, 480, 3)
CYCLES = 1_000_000_000


def values(viewer):
    return np.unique(np.asarray(viewer.picture())[..., :3]).tolist()


def test_torch_behind_a_slow_kernel_and_overwritten(viewer, torch):
    for stream in [torch.cuda.Stream(), torch.cuda.default_stream()]:
        with torch.cuda.stream(stream):
            tensor = torch.zeros(SHAPE, device="cuda")
            viewer.show(tensor.fill_(0))
            torch.cuda._sleep(CYCLES)
            viewer.show(tensor.fill_(0.2))
            tensor.fill_(1)
            assert not stream.query(), "show waited for the stream"
        assert values(viewer) == [51]


def test_torch_freed_and_reused_on_the_stream_that_made_it(viewer, torch):
    tensor, side = torch.full(SHAPE, 0.2, device="cuda"), torch.cuda.Stream()
    viewer.show(tensor)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(CYCLES)
        viewer.show(tensor)
    del tensor
    others = [torch.ones(SHAPE, device="cuda") for _ in range(4)]
    assert values(viewer) == [51] and len(others) == 4


@pytest.mark.parametrize("through_torch", [False, True])
def test_cupy_memory_freed_and_reused_on_the_stream_that_made_it(viewer, cupy, torch, through_torch):
    made_on, shown_on = cupy.cuda.Stream(non_blocking=True), torch.cuda.Stream()
    # The first round compiles and loads the kernels.
    for cycles in [0, CYCLES]:
        with made_on:
            array = cupy.full(SHAPE, 0.2, "float32")
            made_on.synchronize()
        with torch.cuda.stream(shown_on), cupy.cuda.ExternalStream(shown_on.cuda_stream):
            array = torch.from_dlpack(array) if through_torch else array
            torch.cuda._sleep(cycles)
            viewer.show(array)
        del array
        with made_on:
            others = [cupy.ones(SHAPE, "float32") for _ in range(4)]
        assert values(viewer) == [51] and len(others) == 4


def test_a_loop_far_ahead_of_the_gpu_holds_few_arrays(viewer, cupy, torch):
    pool = cupy.get_default_memory_pool()
    viewer.show(cupy.zeros(SHAPE, "float32"))
    before = pool.used_bytes()
    torch.cuda._sleep(CYCLES)
    for _ in range(150):
        viewer.show(cupy.empty(SHAPE, "float32"))
        assert pool.used_bytes() - before < 70 * 4 * np.prod(SHAPE)


def test_a_new_size_or_kind_waits_for_nothing(torch):
    slept, tensor = torch.cuda.Event(), torch.full(SHAPE, 0.2, device="cuda")
    others = [tensor[:200], tensor[..., 0], tensor.double()[..., 0], tensor.half(), tensor.double(), tensor[:100]]
    with cuglass.Viewer(window=False) as viewer:
        viewer.show(tensor)
        torch.cuda._sleep(4 * CYCLES)
        slept.record()
        viewer.points(tensor[0])
        for other in others:
            viewer.show(other)
        assert not slept.query(), "show waited for the stream"
        assert values(viewer) == [51]


def test_jax_may_donate_an_array_that_was_shown(viewer, jax):
    step = jax.jit(lambda state: state + 0.1, donate_argnums=0)
    state = jax.numpy.zeros(SHAPE, "float32")
    for _ in range(2):
        state = step(state)
        viewer.show(state)
    step(state)
    assert state.is_deleted() and values(viewer) == [51]


def test_cupy_behind_a_slow_kernel_and_freed(viewer, cupy):
    spin = "for (long long start = clock64(); clock64() - start < n;) {}"
    sleep = cupy.RawKernel(f'extern "C" __global__ void sleep(long long n) {{ {spin} }}', "sleep")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        # The first round compiles and loads the kernels.
        for cycles, value in [(0, 0.5), (CYCLES, 0.2)]:
            array = cupy.empty(SHAPE, "float32")
            sleep((1,), (1,), (np.int64(cycles),))
            array.fill(value)
            viewer.show(array)
            assert not (cycles and stream.done), "show waited for the stream"
            del array
            cupy.empty(SHAPE, "float32").fill(1.0)
    assert values(viewer) == [51]


def test_jax_behind_a_slow_kernel_and_freed(viewer, jax):
    @jax.jit
    def slowly(square, value):
        square = jax.lax.fori_loop(0, 200, lambda _, square: square @ square, square)
        return jax.numpy.full(SHAPE, square[0, 0] * value, "float32")

    square = jax.numpy.eye(4096, dtype="float32")
    for value in [1.0, 0.2]:
        viewer.show(slowly(square, value))
        slowly(square, 0.0)
    assert values(viewer) == [51]


def test_a_capture_is_refused_and_goes_on(viewer, torch):
    tensor, graph = torch.zeros(SHAPE, device="cuda"), torch.cuda.CUDAGraph()
    unused, freed = cuglass.Viewer(window=False), cuglass.Viewer(window=False)
    larger = tensor.double()
    viewer.show(tensor)
    freed.show(tensor)
    gc.collect()  # JAX breaks a capture when its programs are freed.
    with torch.cuda.graph(graph):
        for one, array in [(viewer, tensor), (viewer, tensor[:9]), (freed, larger), (unused, tensor)]:
            with pytest.raises(cuglass.Error, match="capturing"):
                one.show(array)
        del freed
        tensor.add_(0.2)
    graph.replay()
    viewer.show(tensor)
    assert values(viewer) == [51]


def test_a_shared_buffer_is_a_tensor_while_lent(torch, cupy):
    with cuglass.Viewer(window=False) as viewer:
        picture, other = viewer.buffer(SHAPE), viewer.buffer((5,), "uint8")
        with torch.cuda.stream(torch.cuda.Stream()), picture.lend() as lent, other.lend():
            tensor = torch.from_dlpack(lent)
            assert (tensor.shape, tensor.data_ptr()) == (SHAPE, cupy.from_dlpack(lent).data.ptr)
            torch.cuda._sleep(CYCLES)
            tensor += 0.2
            with pytest.raises(cuglass.Error, match="is lent"):
                viewer.show(picture)
            with pytest.raises(cuglass.Error, match="already lent"), picture.lend():
                pass
        viewer.show(picture)
        assert values(viewer) == [51]
        with pytest.raises(cuglass.Error, match="not lent"):
            torch.from_dlpack(lent)
    del viewer, picture, other, lent
    gc.collect()
    assert tensor.mean().item() == pytest.approx(0.2)


def test_a_loan_has_the_cuda_array_interface(numba):
    with cuglass.Viewer(window=False) as viewer:
        picture = viewer.buffer(SHAPE, "uint8")
        with picture.lend() as lent:
            numba.cuda.as_cuda_array(lent).copy_to_device(np.full(SHAPE, 51, "uint8"))
        viewer.show(picture)
        assert values(viewer) == [51]
        with pytest.raises(cuglass.Error, match="not lent"):
            numba.cuda.as_cuda_array(lent)


def test_shared_points_look_like_copied_ones(torch):
    points = torch.rand(1000, 4, device="cuda")
    with cuglass.Viewer(window=False) as viewer:
        shared = viewer.buffer(points.shape)
        with shared.lend() as lent:
            torch.from_dlpack(lent).copy_(points)
        viewer.points(shared)
        direct = np.asarray(viewer.picture())
        viewer.points(points)
        assert direct[..., :3].max() > 100 and (direct == np.asarray(viewer.picture())).all()


def test_a_refused_capture_keeps_the_last_frame(torch):
    first, second = (torch.full((8, 8, 3), level, dtype=torch.uint8, device="cuda") for level in (10, 20))
    with cuglass.Viewer(window=False) as viewer:
        viewer.show(first)
        viewer.picture()
        viewer.show(second)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            first += 1
            with pytest.raises(cuglass.Error, match="captur"):
                viewer.show(first)
        assert np.asarray(viewer.picture())[0, 0, 0] == 20
