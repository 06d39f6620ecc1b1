"""The `program/` rows: the programs of `host/src/programs`, at the sizes of its benchmark."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .libraries import Peer, Work

STEPS = 100
WEIGHT_SCALE = 0.02


@dataclass
class Program:
    work: Work
    # Compiles the same kernels as `work`, where that takes long to run.
    brief: Work | None = None


def numpy() -> Any:
    return importlib.import_module("numpy")


def black_scholes(peer: Peer, size: int) -> Program:
    xp, rate, volatility = peer.xp, 0.02, 0.3

    def normal_cdf(d: Any) -> Any:
        k = 1 / (xp.abs(d) * 0.2316419 + 1)
        series = (((k * 1.3302745 - 1.821256) * k + 1.7814779) * k - 0.35656378) * k
        tail = xp.exp(d * d * -0.5) * 0.3989423 * ((series + 0.31938154) * k)
        return xp.where(d > 0, 1 - tail, tail)

    def prices(spot: Any, strike: Any, years: Any) -> Any:
        spread = xp.sqrt(years) * volatility
        d1 = (xp.log(spot / strike) + years * (rate + 0.5 * volatility**2)) / spread
        n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
        discounted = strike * xp.exp(years * -rate)
        return spot * n1 - discounted * n2, discounted * (1 - n2) - spot * (1 - n1)

    ranges = (5.0, 30.0), (1.0, 100.0), (0.25, 10.0)
    inputs = [peer.random(size) * (high - low) + low for low, high in ranges]
    return Program(partial(peer.jit(prices), *inputs))


def softmax(peer: Peer, rows: int, columns: int) -> Program:
    return Program(partial(peer.jit(peer.softmax), peer.normal(rows, columns)))


def layer_norm(peer: Peer, rows: int, columns: int) -> Program:
    inputs = peer.random(rows, columns), peer.random(columns), peer.random(columns)
    return Program(partial(peer.jit(peer.layer_norm), *inputs))


def heat(peer: Peer, side: int) -> Program:
    def step(u: Any) -> Any:
        neighbours = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return peer.add_to_interior(u, (neighbours - u[1:-1, 1:-1] * 4) * 0.2)

    initial, compiled = peer.random(side, side), peer.jit(step, updates_first=True)

    def diffuse() -> Any:
        u = peer.copy(initial)
        for _ in range(STEPS):
            u = compiled(u)
        return u

    return Program(diffuse)


def n_body(peer: Peer, bodies: int) -> Program:
    def accelerations(positions: Any, masses: Any) -> Any:
        d = positions[None] - positions[:, None]
        weights = masses * ((d * d).sum(2) + 0.01) ** -1.5
        return (d * weights[:, :, None]).sum(1)

    inputs = peer.normal(bodies, 3), peer.random(bodies) + 0.5
    return Program(partial(peer.jit(accelerations), *inputs))


def distances(peer: Peer, queries: int, points: int, width: int) -> Program:
    def squared(q: Any, x: Any) -> Any:
        return (q * q).sum(1)[:, None] + (x * x).sum(1) - (q @ x.T) * 2

    inputs = peer.normal(queries, width), peer.normal(points, width)
    return Program(partial(peer.jit(squared), *inputs))


def mandelbrot(peer: Peer, side: int) -> Program:
    xp = peer.xp

    def start(x: Any, y: Any) -> Any:
        grid = x + y[:, None]
        return xp.zeros_like(grid), xp.zeros_like(grid), xp.zeros_like(grid, dtype=xp.int32)

    def step(state: Any, x: Any, y: Any) -> Any:
        re, im, counts = state
        re, im = re * re - im * im + x, re * im * 2 + y[:, None]
        return re, im, counts + (re * re + im * im <= 4)

    x = peer.upload(numpy().linspace(-2, 1, side, dtype="float32"))
    y = peer.upload(numpy().linspace(-1.5, 1.5, side, dtype="float32"))
    return Program(partial(peer.iterate(start, step, STEPS, kept=2), x, y))


def linear(peer: Peer, inputs: int, outputs: int) -> tuple[Any, Any]:
    return peer.normal(inputs, outputs) * WEIGHT_SCALE, peer.normal(outputs) * WEIGHT_SCALE


def mlp(peer: Peer, batch: int, inputs: int, width: int, classes: int) -> Program:
    rate = 0.01

    def step(layers: Any, x: Any, labels: Any) -> Any:
        w1, b1, w2, b2 = layers
        hidden = peer.xp.clip(peer.linear(x, w1, b1), 0, None)
        at_output = (peer.softmax(peer.linear(hidden, w2, b2)) - labels) / batch
        at_hidden = (at_output @ w2.T) * (hidden > 0)
        return (
            w1 - (x.T @ at_hidden) * rate,
            b1 - at_hidden.sum(0) * rate,
            w2 - (hidden.T @ at_output) * rate,
            b2 - at_output.sum(0) * rate,
        )

    initial = (*linear(peer, inputs, width), *linear(peer, width, classes))
    x, compiled = peer.normal(batch, inputs), peer.jit(step)
    labels = peer.upload(numpy().eye(classes, dtype="float32")[numpy().arange(batch) % classes])

    def train() -> Any:
        layers = initial
        for _ in range(STEPS):
            layers = compiled(layers, x, labels)
        return layers

    return Program(train)


def gpt2(peer: Peer, tokens: int, vocabulary: int, width: int, heads: int, depth: int) -> Program:
    def layer(x: Any, weights: Any, mask: Any) -> Any:
        attention_norm, qkv, attention_out, mlp_norm, expand, contract = weights
        parts = peer.linear(peer.layer_norm(x, *attention_norm), *qkv).reshape(tokens, 3, heads, -1)
        q, k, v = (parts[:, part].swapaxes(0, 1) for part in range(3))
        attended = peer.causal_attention(q, k, v, mask).swapaxes(0, 1).reshape(tokens, width)
        x = x + peer.linear(attended, *attention_out)
        hidden = peer.gelu(peer.linear(peer.layer_norm(x, *mlp_norm), *expand))
        return x + peer.linear(hidden, *contract)

    def embed(text: Any, embedding: Any, positions: Any) -> Any:
        return embedding[text] + positions

    def unembed(x: Any, norm: Any, embedding: Any) -> Any:
        return peer.layer_norm(x, *norm) @ embedding.T

    def norm() -> tuple[Any, Any]:
        return peer.normal(width) * WEIGHT_SCALE + 1, peer.normal(width) * WEIGHT_SCALE

    def layer_weights() -> Any:
        attention = norm(), linear(peer, width, 3 * width), linear(peer, width, width)
        return *attention, norm(), linear(peer, width, 4 * width), linear(peer, 4 * width, width)

    np = numpy()
    layers, final_norm = [layer_weights() for _ in range(depth)], norm()
    embedding, positions = (peer.normal(n, width) * WEIGHT_SCALE for n in (vocabulary, tokens))
    text = peer.upload(np.random.default_rng(1).integers(vocabulary, size=tokens))
    mask = peer.upload(np.triu(np.full((tokens, tokens), -np.inf, dtype="float32"), 1))
    first, middle, last = peer.jit(embed), peer.jit(layer), peer.jit(unembed)

    def logits() -> Any:
        x = first(text, embedding, positions)
        for weights in layers:
            x = middle(x, weights, mask)
        return last(x, final_norm, embedding)

    return Program(logits)


def conjugate_gradient(peer: Peer, side: int) -> Program:
    def step(state: Any) -> Any:
        x, r, u, rr = state
        p = u[1:-1, 1:-1]
        ap = p * 4 - u[:-2, 1:-1] - u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]
        alpha = rr / (p * ap).sum()
        x, r = x + alpha * p, r - alpha * ap
        following = (r * r).sum()
        return x, r, peer.set_interior(u, r + following / rr * p), following

    # The right-hand side that Cuprum is timed on, so that both take as many steps.
    np, prime = numpy(), 1_000_003
    noise = ((np.arange(side * side) + 1000) ** 2 % prime / prime).reshape(side, side)
    b, bordered = peer.upload(noise), peer.upload(np.pad(noise, 1))
    compiled = peer.jit(step, updates_first=True)

    def solve(most_steps: int) -> Any:
        state = peer.xp.zeros_like(b), peer.copy(b), peer.copy(bordered), (b * b).sum()
        goal = float(state[3]) * 1e-6**2
        for _ in range(most_steps):
            state = compiled(state)
            if float(state[3]) <= goal:
                break
        return state[0]

    return Program(partial(solve, 10 * side), partial(solve, 2))


PROGRAMS: dict[str, Callable[[Peer], Program]] = {
    "program/black-scholes": lambda peer: black_scholes(peer, 1 << 26),
    "program/softmax": lambda peer: softmax(peer, 32768, 4096),
    "program/softmax/4194304x33": lambda peer: softmax(peer, 4194304, 33),
    "program/softmax/1024x131072": lambda peer: softmax(peer, 1024, 131072),
    "program/layer-norm": lambda peer: layer_norm(peer, 32768, 4096),
    "program/heat": lambda peer: heat(peer, 8192),
    "program/n-body": lambda peer: n_body(peer, 8192),
    "program/distances": lambda peer: distances(peer, 8192, 32768, 64),
    "program/mandelbrot": lambda peer: mandelbrot(peer, 4096),
    "program/mlp": lambda peer: mlp(peer, 16384, 784, 1024, 10),
    "program/mlp-small": lambda peer: mlp(peer, 128, 784, 128, 10),
    "program/gpt2": lambda peer: gpt2(peer, 512, 50257, 768, 12, 12),
    "program/cg-128": lambda peer: conjugate_gradient(peer, 128),
    "program/cg-2048": lambda peer: conjugate_gradient(peer, 2048),
}
