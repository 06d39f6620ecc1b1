"""The rows that factor and solve, with the inputs of `host/src/bench/solvers.rs`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .libraries import Peer, Work

NAMES = (
    "cholesky/f64/1024",
    "cholesky/f32/8192",
    "cholesky/f64/8192",
    "solve/f64/1024",
    "solve/f64/8192",
    "solve/f32/16384",
    "solve/f32/batch65536/16",
)


def normal(peer: Peer, dtype: str, *shape: int) -> Any:
    x = peer.normal(*shape)
    return x if dtype == "f32" else peer.xp.asarray(x, dtype=peer.xp.float64)


def prepare(name: str, peer: Peer) -> list[Work]:
    function, dtype, *sizes = name.split("/")
    *batch, n = (int(size.removeprefix("batch")) for size in sizes)
    a = normal(peer, dtype, *batch, n, n)
    if function == "solve":
        return [partial(peer.jit(peer.xp.linalg.solve), a, normal(peer, dtype, *batch, n, 1))]
    shift = peer.xp.diag(peer.xp.full_like(a[0], 4 * math.sqrt(n) + 8))
    return [partial(peer.jit(peer.xp.linalg.cholesky), a + a.T + shift)]


ROWS: dict[str, Callable[[Peer], list[Work]]] = {name: partial(prepare, name) for name in NAMES}
