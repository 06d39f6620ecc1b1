"""The rows of QR, eigh and svd, at the sizes of `host/src/bench/targets.rs`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .libraries import Peer, Work


def matrix(peer: Peer, rows: int, columns: int) -> Any:
    return peer.xp.asarray(peer.random(rows, columns) - 0.5, dtype=peer.xp.float64)


def qr(rows: int, columns: int, peer: Peer) -> list[Work]:
    return [partial(peer.xp.linalg.qr, matrix(peer, rows, columns))]


def eigh(side: int, peer: Peer) -> list[Work]:
    half = matrix(peer, side, side)
    return [partial(peer.xp.linalg.eigh, half + half.T)]


def svd(side: int, peer: Peer) -> list[Work]:
    return [partial(peer.xp.linalg.svd, matrix(peer, side, side), full_matrices=False)]


ROWS: dict[str, Callable[[Peer], list[Work]]] = {
    "qr/f64/4096": partial(qr, 4096, 4096),
    "qr/f64/1048576x128": partial(qr, 1 << 20, 128),
    "eigh/f64/4096": partial(eigh, 4096),
    "svd/f64/2048": partial(svd, 2048),
}
