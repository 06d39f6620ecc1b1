"""What must hold for each library. NumPy's formulas are the reference."""

import ctypes
import gc
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from libraries import CuPy, Jax, NumPy, Torch, np

CAP = 5.0
INTEGERS = [f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]]
TYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]

random = np.random.default_rng(0)


def extension() -> Any:
    return import_module("cuprum_example")


def scores(*shape: int) -> Any:
    return random.normal(0, 4, shape).astype(np.float32)


def softmax(x: Any) -> Any:
    return extension().capped_softmax(x, CAP)


def assert_softmax(found: Any, of: Any) -> None:
    e = np.exp(CAP * np.tanh(of.astype(np.float64) / CAP))
    assert found.shape == of.shape, (found.shape, of.shape)
    np.testing.assert_allclose(found, e / e.sum(-1, keepdims=True), rtol=2e-5)


@contextmanager
def raises(kind: type[Exception], words: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} about {words}")


def symbols() -> None:
    # maturin puts the library inside a package of its name.
    module = getattr(extension(), "cuprum_example", extension())
    library = ctypes.CDLL(module.__file__)
    assert hasattr(library, "PyInit_cuprum_example")
    for name in ["cuInit", "cuLaunchKernel", "cuGetErrorString"] if sys.platform == "linux" else []:
        assert not hasattr(library, name), name


def values(library: NumPy) -> None:
    """A chain that comes again is fused."""
    for shape in [(7,), (0, 5), (2, 3, 129), *[(64, 1000)] * 20]:
        x = library.array(host := scores(*shape))
        y = softmax(x)
        assert type(y) is type(x), type(y)
        assert_softmax(library.host(y), host)


def views(library: NumPy) -> None:
    x = library.array(host := scores(12, 30))
    makers: list[Callable[[Any, Any], Any]] = [
        lambda xp, a: a.T,
        lambda xp, a: a[1::3, 5:20:2],
        lambda xp, a: a[7, 1:],
        lambda xp, a: xp.broadcast_to(a[3], (4, 30)),
    ]
    if library.has_negative_strides:
        makers.append(lambda xp, a: a[::-2, ::-1])
    for make in makers:
        assert_softmax(library.host(softmax(make(library.xp, x))), make(np, host))


def errors(library: NumPy) -> None:
    with raises(ValueError, "expected a tensor of f32, and got one of i32"):
        softmax(library.array(np.ones(3, np.int32)))
    with raises(ValueError, "view it as uint8"):
        softmax(library.array(np.ones(3, np.bool_)))
    with raises(ValueError, "axis"):
        softmax(library.array(np.float32(1)))
    with raises(BufferError, "9 axes"):
        softmax(library.array(scores(*[1] * 9)))


def old_producer(library: NumPy) -> None:
    x = library.array(host := scores(8))

    class Old:
        def __dlpack_device__(self) -> Any:
            return x.__dlpack_device__()

        def __dlpack__(self, stream: int | None = None) -> Any:
            return x.__dlpack__(stream=stream)

    np.testing.assert_array_equal(np.from_dlpack(extension().Shared(Old())), host)


def in_place(library: NumPy) -> None:
    x = library.array(host := scores(100_000))
    total = extension().accumulate(x[1:], x[:-1])
    assert library.address(total) == library.address(x[1:])
    np.testing.assert_array_equal(library.host(x)[1:], host[1:] + host[:-1])
    with raises(ValueError, "cannot write"):
        extension().accumulate(library.xp.broadcast_to(x[:1], (3,)), x[:3])


def round_trip(library: NumPy) -> None:
    """Cuprum's memory comes back under the library's deleter, twice and overlapping."""
    y = softmax(library.array(scores(100_000)))
    host = library.host(y).copy()
    for _ in range(3):
        extension().accumulate(y[1:], library.xp.from_dlpack(extension().Shared(y[:-1])))
        host[1:] += host[:-1].copy()
    np.testing.assert_array_equal(library.host(y), host)


def read_only(library: NumPy) -> None:
    x = library.array(host := scores(8))
    if library.name == "numpy":
        x.flags.writeable = False
        assert not np.from_dlpack(extension().Shared(x)).flags.writeable
    with raises(ValueError, "read-only"):
        extension().accumulate(x, x)
    with raises(BufferError, "read-only"):
        extension().Shared(x).__dlpack__()
    assert_softmax(library.host(softmax(x)), host)


def deleters(library: NumPy) -> None:
    """Inputs are let go of, with results and unused capsules deleted on other threads."""
    hosts = [scores(16, 100) for _ in range(200)]
    inputs = [library.array(host) for host in hosts]
    watched = [weakref.ref(x) for x in inputs]
    capsules = [extension().Shared(x).__dlpack__(max_version=(1, 0)) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(softmax, inputs))
    del inputs

    def finish(number: int) -> None:
        assert_softmax(library.host(results[number]), hosts[number])
        results[number] = capsules[number] = None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(finish, range(len(hosts))))
    deadline = time.monotonic() + 20
    while alive := sum(ref() is not None for ref in watched):
        assert time.monotonic() < deadline, f"{alive} inputs are still held"
        gc.collect()
        time.sleep(0.01)


def types(source: NumPy, target: NumPy) -> None:
    # JAX asks for no version, and so cannot be given its own read-only arrays.
    if not (source.is_mutable or target.is_mutable):
        return
    arrays = [source.array(np.arange(6).reshape(2, 3).astype(name)) for name in TYPES]
    if source.has_bfloat16 and target.has_bfloat16:
        arrays.append(source.xp.asarray(arrays[-4], dtype=source.xp.bfloat16))
    for x in [*arrays, source.array(np.float32(3)), source.array(scores(0, 3))]:
        y = target.xp.from_dlpack(extension().Shared(x))
        assert str(y.dtype).removeprefix("torch.") == str(x.dtype).removeprefix("torch."), y.dtype
        found, expected = (it.astype(np.complex128) for it in [target.host(y), source.host(x)])
        np.testing.assert_array_equal(found, expected, str(x.dtype), strict=True)
        # On the CPU, JAX copies what is not aligned to its liking.
        if found.size and (target.is_mutable or target.on_gpu):
            assert target.address(y) == source.address(x), x.dtype


def late_input(library: NumPy) -> None:
    assert isinstance(library, Jax)
    for _ in range(3):
        y = softmax(library.late(library.array(host := scores(64, 1000))))
        assert_softmax(library.host(y + 0), host)


def side_streams(library: NumPy) -> None:
    """The order passes from a late producer through Cuprum to a consumer on another stream."""
    (producer, producing), (_, consuming) = library.new_stream(), library.new_stream()
    for uses_kernels in [False, True, False]:
        x, real = library.array(scores(64, 1000)), library.array(host := scores(64, 1000))
        library.host(real)
        with producing:
            library.delay()
            x[...] = real
            shared = extension().Shared(softmax(x) if uses_kernels else x)
        with consuming:
            y = library.xp.from_dlpack(shared)
            was_busy = library.is_busy(producer)
            found = library.host(y)
        (assert_softmax if uses_kernels else np.testing.assert_array_equal)(found, host)
    assert was_busy, "the hand-over made the host wait"


def input_outlives_its_handle(library: NumPy) -> None:
    """The library would reuse the input's memory at once, on the stream that it came from."""
    x, other = library.array(host := scores(64, 1000)), library.array(scores(64, 1000))
    library.host(other + 1)
    _, slow = library.new_stream()
    with slow:
        library.delay()
        y = softmax(x)
    del x
    time.sleep(0.02)
    reused = [other + 1 for _ in range(64)]
    with slow:
        assert_softmax(library.host(y), host)
    del reused


def result_outlives_its_handle(library: NumPy) -> None:
    x, other = library.array(host := scores(64, 1000)), library.array(scores(64, 1000))
    library.host(other + 0)
    (_, slow), (_, quick) = library.new_stream(), library.new_stream()
    for later in [quick, slow]:
        with slow:
            y = softmax(x)
            library.delay()
            late = y + 0
        del y
        with later:
            for _ in range(20):
                softmax(other)
        with slow:
            assert_softmax(library.host(late), host)


def streams_that_end(library: NumPy) -> None:
    x = library.array(host := scores(64, 1000))
    library.host(x)
    for _ in range(300):
        with library.new_stream()[1]:
            y = softmax(x)
            found = library.host(y)
    assert_softmax(found, host)


def other_memory(library: NumPy) -> None:
    host = scores(4, 100)
    if isinstance(library, Torch):
        pinned = library.xp.from_numpy(host).pin_memory()
        assert_softmax(library.host(softmax(pinned)), host)
        return
    cuda = library.xp.cuda
    with cuda.using_allocator(cuda.malloc_managed):
        managed = library.array(host)
    assert_softmax(library.host(softmax(managed)), host)
    with cuda.Stream.ptds:
        library.delay()
        assert_softmax(library.host(softmax(library.array(host) + 0)), host)


def for_library(library: NumPy) -> list[Callable[[NumPy], None]]:
    checks: list[Callable[[NumPy], None]] = [values, views, errors, deleters]
    if library.is_mutable:
        checks += [in_place, round_trip]
    if not isinstance(library, Torch | CuPy):
        checks.append(read_only)
    if library.name == "numpy":
        checks.append(old_producer)
    if isinstance(library, Jax):
        checks.append(late_input)
    if library.has_streams:
        checks += [side_streams, input_outlives_its_handle, result_outlives_its_handle]
        checks += [streams_that_end, other_memory]
    return checks
