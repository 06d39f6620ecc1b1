"""What differs between the libraries. Each one's `xp` has NumPy's names for the rest."""

from __future__ import annotations

import importlib
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

Work = Callable[[], object]
Function = Callable[..., Any]

LAYER_NORM_EPSILON = 1e-5


class Peer(ABC):
    """A library that runs the programs. Matrix products keep all of f32: TF32 is off."""

    xp: Any
    version: str

    @abstractmethod
    def device_name(self) -> str: ...
    @abstractmethod
    def synchronize(self, result: object) -> None: ...
    @abstractmethod
    def random(self, *shape: int) -> Any: ...
    @abstractmethod
    def normal(self, *shape: int) -> Any: ...

    def upload(self, values: Any) -> Any:
        return self.xp.asarray(values)

    def copy(self, x: Any) -> Any:
        return x.copy()

    def jit(self, function: Function, *, updates_first: bool = False) -> Function:
        """Compiles `function`, if the library can. `updates_first` frees its first argument."""
        return function

    def iterate(self, start: Function, step: Function, steps: int, kept: int) -> Function:
        """Repeats an elementwise `step` on the arrays that `start` makes, and keeps one of them."""
        compiled = self.jit(step)

        def run(*inputs: Any) -> Any:
            state = start(*inputs)
            for _ in range(steps):
                state = compiled(state, *inputs)
            return state[kept]

        return run

    def add_to_interior(self, u: Any, values: Any) -> Any:
        u[1:-1, 1:-1] += values
        return u

    def set_interior(self, u: Any, values: Any) -> Any:
        u[1:-1, 1:-1] = values
        return u

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        return x @ weights + bias

    def softmax(self, x: Any) -> Any:
        e = self.xp.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)

    def layer_norm(self, x: Any, gain: Any, bias: Any) -> Any:
        mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
        return (x - mean) / self.xp.sqrt(variance + LAYER_NORM_EPSILON) * gain + bias

    def gelu(self, x: Any) -> Any:
        return 0.5 * x * (1 + self.xp.tanh(0.7978846 * (x + 0.044715 * x * x * x)))

    def causal_attention(self, q: Any, k: Any, v: Any, mask: Any) -> Any:
        return self.softmax(q @ k.swapaxes(1, 2) * (1 / math.sqrt(q.shape[2])) + mask) @ v


class EagerPeer(Peer):
    """A library that also runs the rows of single operations."""

    @abstractmethod
    def assign(self, out: Any, x: Any) -> object: ...
    @abstractmethod
    def softplus(self, out: Any, x: Any) -> object: ...
    @abstractmethod
    def erf(self, out: Any, x: Any) -> object: ...
    @abstractmethod
    def power(self, out: Any, x: Any, y: Any) -> object: ...
    @abstractmethod
    def widen(self, x: Any) -> Any: ...
    @abstractmethod
    def download(self, array: Any) -> Any: ...
    @abstractmethod
    def capture(self, work: Work) -> Work: ...


class CuPy(EagerPeer):
    def __init__(self) -> None:
        os.environ["CUPY_TF32"] = "0"
        self.xp = importlib.import_module("cupy")
        self.special: Any = importlib.import_module("cupyx.scipy.special")
        self.version = str(self.xp.__version__)
        self.stream = self.xp.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.softplus_kernel = self.xp.ElementwiseKernel(
            "float32 x", "float32 y", "y = log1pf(expf(-fabsf(x)))", "softplus"
        )

    def device_name(self) -> str:
        return str(self.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())

    def synchronize(self, result: object) -> None:
        self.xp.cuda.Device().synchronize()

    def random(self, *shape: int) -> Any:
        return self.xp.random.random(shape, dtype=self.xp.float32)

    def normal(self, *shape: int) -> Any:
        return self.xp.random.standard_normal(shape, dtype=self.xp.float32)

    def assign(self, out: Any, x: Any) -> object:
        return self.xp.copyto(out, x)

    def softplus(self, out: Any, x: Any) -> object:
        return self.softplus_kernel(x, out)

    def erf(self, out: Any, x: Any) -> object:
        return self.special.erf(x, out=out)

    def power(self, out: Any, x: Any, y: Any) -> object:
        return self.xp.power(x, y, out=out)

    def widen(self, x: Any) -> Any:
        return x.astype(self.xp.float64)

    def download(self, array: Any) -> Any:
        return array.get()

    def capture(self, work: Work) -> Work:
        self.stream.begin_capture()
        work()
        return partial(self.stream.end_capture().launch, self.stream)


class Torch(Peer):
    """PyTorch, with its own kernels for the layers of a network."""

    device = "cuda"

    def __init__(self) -> None:
        self.xp = importlib.import_module("torch")
        self.version = str(self.xp.__version__)
        self.xp.set_float32_matmul_precision("highest")
        self.xp.set_grad_enabled(False)

    def device_name(self) -> str:
        return str(self.xp.cuda.get_device_name(0))

    def synchronize(self, result: object) -> None:
        self.xp.cuda.synchronize()

    def random(self, *shape: int) -> Any:
        return self.xp.rand(shape, device=self.device)

    def normal(self, *shape: int) -> Any:
        return self.xp.randn(shape, device=self.device)

    def upload(self, values: Any) -> Any:
        return self.xp.from_numpy(values).to(self.device)

    def copy(self, x: Any) -> Any:
        return x.clone()

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        return self.xp.addmm(bias, x, weights)

    def softmax(self, x: Any) -> Any:
        return x.softmax(-1)

    def layer_norm(self, x: Any, gain: Any, bias: Any) -> Any:
        return self.xp.nn.functional.layer_norm(x, gain.shape, gain, bias, LAYER_NORM_EPSILON)

    def gelu(self, x: Any) -> Any:
        return self.xp.nn.functional.gelu(x, approximate="tanh")

    def causal_attention(self, q: Any, k: Any, v: Any, mask: Any) -> Any:
        # The fused kernels want a batch axis.
        attention = self.xp.nn.functional.scaled_dot_product_attention
        return attention(q[None], k[None], v[None], is_causal=True)[0]


class EagerTorch(Torch, EagerPeer):
    def assign(self, out: Any, x: Any) -> object:
        return out.copy_(x)

    def softplus(self, out: Any, x: Any) -> object:
        # Four kernels: eager PyTorch does not fuse them.
        return self.xp.abs(x, out=out).neg_().exp_().log1p_()

    def erf(self, out: Any, x: Any) -> object:
        return self.xp.erf(x, out=out)

    def power(self, out: Any, x: Any, y: Any) -> object:
        return self.xp.pow(x, y, out=out)

    def widen(self, x: Any) -> Any:
        return x.double()

    def download(self, array: Any) -> Any:
        return array.cpu().numpy()

    def capture(self, work: Work) -> Work:
        graph = self.xp.cuda.CUDAGraph()
        with self.xp.cuda.graph(graph):
            work()
        return partial(graph.replay)


class CompiledTorch(Torch):
    def jit(self, function: Function, *, updates_first: bool = False) -> Function:
        # A second size would otherwise get a slower kernel, for any size.
        compiled: Function = self.xp.compile(function, dynamic=False)
        return compiled


class Jax(Peer):
    def __init__(self) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self.jax: Any = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        self.jax.config.update("jax_default_matmul_precision", "highest")
        self.xp, self.version = self.jax.numpy, str(self.jax.__version__)
        # JAX's own generator would be compiled anew for each shape.
        self.generator = importlib.import_module("numpy").random.default_rng(1)

    def device_name(self) -> str:
        # This fails where JAX would fall back to the CPU.
        return str(self.jax.devices("gpu")[0].device_kind)

    def synchronize(self, result: object) -> None:
        self.jax.block_until_ready(result)

    def random(self, *shape: int) -> Any:
        return self.upload(self.generator.random(shape, dtype="float32"))

    def normal(self, *shape: int) -> Any:
        return self.upload(self.generator.standard_normal(shape, dtype="float32"))

    def jit(self, function: Function, *, updates_first: bool = False) -> Function:
        compiled: Function = self.jax.jit(function, donate_argnums=(0,) if updates_first else ())
        return compiled

    def iterate(self, start: Function, step: Function, steps: int, kept: int) -> Function:
        # Unrolled, the steps fuse with each other, and the state stays in registers.
        def run(*inputs: Any) -> Any:
            return self.jax.lax.fori_loop(
                0, steps, lambda _, state: step(state, *inputs), start(*inputs), unroll=True
            )[kept]

        return self.jit(run)

    def add_to_interior(self, u: Any, values: Any) -> Any:
        return u.at[1:-1, 1:-1].add(values)

    def set_interior(self, u: Any, values: Any) -> Any:
        return u.at[1:-1, 1:-1].set(values)


PEERS: dict[str, Callable[[], Peer]] = {
    "cupy": CuPy,
    "torch": EagerTorch,
    "torch.compile": CompiledTorch,
    "jax": Jax,
}
