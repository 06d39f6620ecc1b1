"""The rows of single operations, launches and transfers."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial

from .libraries import EagerPeer, Work

LARGE = 1 << 28
SIDE = 1 << 14
SMALL = 4096
PAGEABLE = 1 << 25
PRODUCT_SIDE = 4096
F32_BYTES = 4

# A row's name, the bytes that it reads plus writes, and its work.
Case = tuple[str, int | None, Work]


def bandwidth(peer: EagerPeer) -> Iterator[Case]:
    xp, size = peer.xp, LARGE * F32_BYTES
    a, b, out = (peer.random(LARGE) for _ in range(3))
    matrix, square = a.reshape(SIDE, SIDE), out.reshape(SIDE, SIDE)
    yield "add/f32", 3 * size, partial(xp.add, a, b, out=out)
    yield "add/f32/row", 2 * size, partial(xp.add, matrix, b[:SIDE], out=square)
    yield "copy/f32/transposed", 2 * size, partial(peer.assign, square, matrix.T)
    yield "user/softplus", 2 * size, partial(peer.softplus, out, a)
    for shape in (SIDE, SIDE), (LARGE // 16, 16), (16, LARGE // 16):
        for axis in 0, 1:
            name = f"sum/f32/{shape[0]}x{shape[1]}/axis{axis}"
            yield name, size + shape[1 - axis] * F32_BYTES, partial(a.reshape(shape).sum, axis)


def functions(peer: EagerPeer) -> Iterator[Case]:
    x, out, part = peer.normal(LARGE), peer.random(LARGE), LARGE // 4
    yield "erf/f32", 2 * x.nbytes, partial(peer.erf, out, x)
    base = peer.random(part) + 0.5
    yield "pow/f32", 3 * base.nbytes, partial(peer.power, out[:part], base, x[:part])
    wide, wide_out = peer.widen(x[:part]), peer.widen(base)
    yield "tanh/f64", 2 * wide.nbytes, partial(peer.xp.tanh, wide, out=wide_out)


def random_numbers(peer: EagerPeer) -> Iterator[Case]:
    yield "rng/uniform/f32", LARGE * F32_BYTES, partial(peer.random, LARGE)
    yield "rng/normal/f32", LARGE * F32_BYTES, partial(peer.normal, LARGE)


def launches(peer: EagerPeer) -> Iterator[Case]:
    a, b, c, r1, r2, r3 = (peer.random(SMALL) for _ in range(6))

    def stages() -> None:
        peer.xp.add(a, b, out=r1)
        peer.xp.multiply(r1, c, out=r2)
        peer.xp.subtract(r2, a, out=r3)

    yield "graph/launches", None, stages
    stages()
    yield "graph/replay", None, peer.capture(stages)


def transfers(peer: EagerPeer) -> Iterator[Case]:
    random = importlib.import_module("numpy").random.default_rng(1)
    values, array = random.random(PAGEABLE, dtype="float32"), peer.random(PAGEABLE)
    yield "upload/pageable", values.nbytes, partial(peer.upload, values)
    yield "download/pageable", values.nbytes, partial(peer.download, array)

    a, b = (random.random((PRODUCT_SIDE, PRODUCT_SIDE)) for _ in range(2))
    name = f"end-to-end/matmul/f64/{PRODUCT_SIDE}"
    yield name, None, lambda: peer.download(peer.upload(a) @ peer.upload(b))


GROUPS = bandwidth, functions, random_numbers, launches, transfers
