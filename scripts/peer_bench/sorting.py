"""The rows that sort, select, count and scan. `host/src/bench/sorting.rs` has the same inputs."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from .libraries import CompiledTorch, CuPy, Function, Jax, Peer, Torch, Work

KEYS = 1 << 26
LOW, HIGH = -4.0, 4.0

# The sweep runs only for a filter that starts with its name.
SWEEP = "sorts"
SWEEP_ELEMENTS = 1 << 24
LENGTHS = 3, 33, 97, 1001, 2500, 5000, 70001
SINGLE_LENGTHS = 1000, 100003, 3000017
PATTERNS = "random", "sorted", "reversed", "constant", "few"


@dataclass(frozen=True)
class Case:
    operation: str
    rows: int
    length: int
    # The k of top-k, or a histogram's bins.
    number: int = 0
    dtype: str = "f32"
    pattern: str = "random"


STANDARD = {
    "cumsum/f32": Case("cumsum", 1, KEYS),
    "filter/f32": Case("filter", 1, KEYS),
    "sort/f32": Case("sort", 1, KEYS),
    "sort/f64": Case("sort", 1, KEYS, dtype="f64"),
    "argsort/f32": Case("argsort", 1, KEYS),
    "sort/f32/rows64": Case("sort", KEYS // 64, 64),
    "sort/f32/rows4096": Case("sort", KEYS // 4096, 4096),
    "top-k/f32/rows8192/k16": Case("top-k", KEYS // 8192, 8192, 16),
    "top-k/f32/k1000": Case("top-k", 1, KEYS, 1000),
    "median/f32": Case("median", 1, KEYS),
    "histogram/f32/256": Case("histogram", 1, KEYS, 256),
    "unique/i32": Case("unique", 1, KEYS, dtype="i32"),
}


def sweep() -> dict[str, Case]:
    whole = SWEEP_ELEMENTS
    shapes = [(whole // length, length, "random") for length in LENGTHS]
    shapes += [(1, length, "random") for length in SINGLE_LENGTHS]
    shapes += [(1, whole, pattern) for pattern in PATTERNS]
    cases = [
        Case(operation, rows, length, number, pattern=pattern)
        for rows, length, pattern in shapes
        for operation, number in (
            ("sort", 0),
            ("argsort", 0),
            ("top-k", min(length, 10)),
            ("median", 0),
        )
    ]
    cases += [
        Case("histogram", 1, whole, bins, pattern=pattern)
        for pattern in ("random", "constant", "few")
        for bins in (256, 100000)
    ]
    cases += [Case("sort", whole // n, n, dtype=it) for it in ("f16", "f64") for n in (1001, whole)]

    def name(case: Case) -> str:
        number = f"/{case.number}" if case.number else ""
        shape = f"{case.rows}x{case.length}"
        return f"{SWEEP}/{case.operation}/{case.dtype}/{shape}/{case.pattern}{number}"

    return {name(case): case for case in cases}


CASES = STANDARD | sweep()


def names(peer: Peer, filters: list[str]) -> list[str]:
    if isinstance(peer, CompiledTorch):  # It would run eager PyTorch's kernels again.
        return []
    return list(CASES if any(text.startswith(SWEEP) for text in filters) else STANDARD)


@cache
def normal_numbers() -> Any:
    random = importlib.import_module("numpy").random.default_rng(1)
    return random.standard_normal(KEYS, dtype="float32")


def host_input(case: Case) -> Any:
    np, size = importlib.import_module("numpy"), case.rows * case.length
    if case.dtype == "i32":
        return np.random.default_rng(1).integers(0, 1 << 20, size, dtype="int32")
    if case.dtype == "f64":
        x = np.random.default_rng(1).standard_normal(size)
    else:
        x = normal_numbers()[:size].astype("float16" if case.dtype == "f16" else "float32")
    if case.pattern in ("sorted", "reversed"):
        x = np.linspace(LOW, HIGH, size, dtype=x.dtype)
        x = x if case.pattern == "sorted" else -x
    elif case.pattern == "constant":
        x = np.full_like(x, 0.7)
    elif case.pattern == "few":
        x = np.floor(x) * 0.7
    return x if case.rows == 1 else x.reshape(case.rows, case.length)


def functions(peer: Peer, number: int) -> dict[str, Function]:
    """Each works along the last axis."""
    xp = peer.xp
    if isinstance(peer, Torch):
        return {
            "cumsum": lambda x: xp.cumsum(x, 0),
            "sort": xp.sort,
            "argsort": lambda x: xp.argsort(x, dim=-1, stable=True),
            "top-k": lambda x: xp.topk(x, number),
            # Of two middle elements this takes the lower, which is less work.
            "median": lambda x: xp.median(x) if x.ndim == 1 else xp.median(x, -1),
            "histogram": lambda x: xp.histc(x, number, LOW, HIGH),
        }

    def top_k(x: Any) -> Any:
        if isinstance(peer, Jax):
            return peer.jax.lax.top_k(x, number)
        indices = xp.argsort(x)[..., -number:]
        return xp.take_along_axis(x, indices, -1), indices

    return {
        "cumsum": xp.cumsum,
        "sort": xp.sort,
        "argsort": xp.argsort,
        "top-k": top_k,
        "median": lambda x: xp.median(x, axis=-1),
        "histogram": lambda x: xp.histogram(x, bins=number, range=(LOW, HIGH)),
    }


def top_k_by_partition(xp: Any, k: int, x: Any) -> Any:
    best = xp.argpartition(-x, k - 1)[..., :k]
    indices = xp.take_along_axis(best, xp.argsort(xp.take_along_axis(x, best, -1)), -1)
    return xp.take_along_axis(x, indices, -1), indices


def prepare(name: str, peer: Peer) -> list[Work]:
    """The ways to do a row's work. The fastest counts."""
    case = CASES[name]
    x = peer.upload(host_input(case))
    # The shapes of these two results depend on the data, so they cannot be compiled.
    if case.operation == "filter":
        mask = x > 0
        return [lambda: x[mask]]
    if case.operation == "unique":
        return [partial(peer.xp.unique, x)]
    ways: list[Work] = [partial(peer.jit(functions(peer, case.number)[case.operation]), x)]
    if case.operation == "top-k" and isinstance(peer, CuPy):
        ways.append(partial(top_k_by_partition, peer.xp, case.number, x))
    return ways
