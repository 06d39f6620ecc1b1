"""The rows of Fourier transforms and convolutions, at the sizes of `host/src/bench/fft.rs`."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .libraries import CuPy, Jax, Peer, Work

ELEMENTS = 1 << 26
IMAGE_SIDE = 4096
TAPS = 7

TRANSFORMS = (
    "fft/c32/256",
    "fft/c32/4096",
    "fft/c32/1000",
    "fft/c32/4099",
    "fft/c32/1048576",
    "fft/c32/67108864",
    "fft/c32/8192x8192",
    "fft/c32/512x512x512",
    "fft/c64/4096",
    "fft/c64/1048576",
    "rfft/f32/4096",
)


def transform(name: str, peer: Peer) -> list[Work]:
    function, dtype, sides = name.split("/")
    lengths = [int(side) for side in sides.split("x")]
    batch = max(1, ELEMENTS // math.prod(lengths))
    x = peer.random(batch, *lengths)
    if dtype != "f32":
        x = peer.xp.asarray(x + 1j * peer.random(batch, *lengths), dtype=complex_type(peer, dtype))
    if len(lengths) == 1:
        return [partial(peer.jit(getattr(peer.xp.fft, function)), x)]
    # Without its batch of one, every axis is transformed.
    return [partial(peer.jit(getattr(peer.xp.fft, function + "n")), x.reshape(lengths))]


def complex_type(peer: Peer, dtype: str) -> Any:
    return peer.xp.complex64 if dtype == "c32" else peer.xp.complex128


def convolve(peer: Peer) -> list[Work]:
    image, taps = peer.random(IMAGE_SIDE, IMAGE_SIDE), peer.random(TAPS, TAPS)
    if isinstance(peer, CuPy):
        signal = importlib.import_module("cupyx.scipy.signal")
        ndimage = importlib.import_module("cupyx.scipy.ndimage")
        return [
            partial(signal.convolve2d, image, taps, mode="same"),
            partial(ndimage.convolve, image, taps, mode="constant"),
        ]
    if isinstance(peer, Jax):
        signal = importlib.import_module("jax.scipy.signal")
        return [partial(peer.jit(partial(signal.convolve2d, mode="same")), image, taps)]
    peer.xp.backends.cudnn.allow_tf32 = False
    conv2d = peer.xp.nn.functional.conv2d
    return [partial(conv2d, image[None, None], taps[None, None], padding=TAPS // 2)]


# Each row makes its inputs, and returns the library's ways to do the work; the fastest counts.
ROWS: dict[str, Callable[[Peer], list[Work]]] = {
    **{name: partial(transform, name) for name in TRANSFORMS},
    f"convolve/f32/{IMAGE_SIDE}x{IMAGE_SIDE}/{TAPS}x{TAPS}": convolve,
}
