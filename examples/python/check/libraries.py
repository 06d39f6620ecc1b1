"""One face for the four libraries."""

from importlib import import_module
from typing import Any

np = import_module("numpy")

# About a quarter of a second.
DELAY_CYCLES = 400_000_000


class NumPy:
    name = "numpy"
    is_mutable = True
    has_negative_strides = True
    has_bfloat16 = False
    has_streams = False

    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self.xp = import_module(self.name)

    def array(self, values: Any) -> Any:
        return self.xp.array(values)

    def host(self, array: Any) -> Any:
        """The elements, as the current stream sees them."""
        return np.array(array)

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def new_stream(self) -> tuple[Any, Any]:
        """A stream, and a context manager that makes it current."""
        raise NotImplementedError

    def delay(self) -> None:
        """Holds up the current stream."""
        raise NotImplementedError

    def is_busy(self, stream: Any) -> bool:
        raise NotImplementedError


class Torch(NumPy):
    name = "torch"
    has_negative_strides = False
    has_bfloat16 = True

    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        self.has_streams = on_gpu

    def array(self, values: Any) -> Any:
        return self.xp.from_numpy(np.array(values)).to("cuda" if self.on_gpu else "cpu")

    def host(self, array: Any) -> Any:
        return (array.float() if array.dtype == self.xp.bfloat16 else array).cpu().numpy()

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def new_stream(self) -> tuple[Any, Any]:
        stream = self.xp.cuda.Stream()
        return stream, self.xp.cuda.stream(stream)

    def delay(self) -> None:
        self.xp.cuda._sleep(DELAY_CYCLES)

    def is_busy(self, stream: Any) -> bool:
        return not stream.query()


class CuPy(NumPy):
    name = "cupy"
    has_streams = True

    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        body = f"for (long long t = clock64(); clock64() - t < {DELAY_CYCLES};);"
        self.spin = self.xp.RawKernel(f'extern "C" __global__ void spin() {{ {body} }}', "spin")

    def host(self, array: Any) -> Any:
        return array.get()

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def new_stream(self) -> tuple[Any, Any]:
        stream = self.xp.cuda.Stream(non_blocking=True)
        return stream, stream

    def delay(self) -> None:
        self.spin((1,), (1,), ())

    def is_busy(self, stream: Any) -> bool:
        return not stream.done


class Jax(NumPy):
    name = "jax"
    is_mutable = False
    has_bfloat16 = True

    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        self.jax, self.xp = self.xp, import_module("jax.numpy")
        self.device = self.jax.devices("gpu" if on_gpu else "cpu")[0]

    def array(self, values: Any) -> Any:
        return self.jax.device_put(np.array(values), self.device)

    def address(self, array: Any) -> int:
        return int(array.unsafe_buffer_pointer())

    def late(self, array: Any) -> Any:
        """The same elements, which JAX has yet to compute."""
        square = self.array(np.eye(4096 if self.on_gpu else 64, dtype=np.float32))
        for _ in range(100):
            square = square @ square
        return array * square[0, 0]


LIBRARIES: dict[str, type[NumPy]] = {kind.name: kind for kind in [NumPy, Torch, CuPy, Jax]}
