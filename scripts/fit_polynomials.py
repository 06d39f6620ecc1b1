#!/usr/bin/env python3
"""Fits the polynomials of `cuprum_std::math`, and prints crates/std/src/math/fitted.rs.

It needs mpmath.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

mp: Any = importlib.import_module("mpmath")
mp.mp.dps = 90

Function = Callable[[Any], Any]

SINGLE, DOUBLE = 24, 53
NODES = 120
REWEIGHTINGS = 6


@dataclass
class Fit:
    name: str
    doc: str
    function: Function
    low: float
    high: float
    # The relative error of the final result for each unit of error in the polynomial.
    weight: Function
    # The largest relative error, in units of 2^-digits. It decides the degree.
    budget: float = 0.2


def odd_tail(name: str, of: str, function: Function, limit: float, budget: float = 0.2) -> Fit:
    """What follows the leading x of an odd function."""
    return Fit(
        name,
        f"({of}(x) - x) / x³ in x², for |x| ≤ {limit}.",
        lambda s: (function(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        0,
        limit**2,
        lambda s: s * mp.sqrt(s) / function(mp.sqrt(s)),
        budget,
    )


def erf_inv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def scaled_erfc(q: Any) -> Any:
    x = 3 * (1 + q) / (1 - q)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


def fits(digits: int) -> Iterator[Fit]:
    is_double = digits == DOUBLE
    if is_double:
        doc = "(e^r - 1 - r) / r², for |r| ≤ ln(2) / 2."
        yield Fit("EXP_M1", doc, lambda r: (mp.expm1(r) - r) / r**2, -0.347, 0.347, abs)
        yield odd_tail("SIN", "sin", mp.sin, 0.79)
        doc = "(cos(x) - 1) / x² in x², for |x| ≤ 0.79."
        yield Fit("COS", doc, lambda s: (mp.cos(mp.sqrt(s)) - 1) / s, 0, 0.79**2, abs)
        yield Fit(
            "POWER_ATANH",
            "What follows u + u³/12 in the series of 2 atanh(u/2), over u⁵, in u².",
            lambda s: (2 * mp.atanh(mp.sqrt(s) / 2) / mp.sqrt(s) - 1 - s / 12) / s**2,
            0,
            0.344**2,
            lambda s: 745 * s * s,
        )
    else:
        doc = "A first guess at 1 / (1 + f/2), for √½ ≤ 1 + f ≤ √2."
        yield Fit("RECIPROCAL", doc, lambda f: 1 / (1 + f / 2), -0.293, 0.415, lambda _: 1, 2500)
    yield odd_tail("ATANH", "atanh", mp.atanh, 0.172, 0.1)
    yield odd_tail("SINH", "sinh", mp.sinh, 1)
    yield odd_tail("TAN", "tan", mp.tan, 0.79, 0.3)
    yield odd_tail("ASIN", "asin", mp.asin, 0.57)
    yield odd_tail("ATAN", "atan", mp.atan, 1, 0.3)
    yield Fit(
        "ERF_NEAR",
        "erf(x) / x - 1 in x², for |x| ≤ 1.",
        lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1,
        0,
        1,
        lambda _: 1,
        0.5,
    )
    yield Fit(
        "ERF_FAR",
        "log2(erfc(x)) in x - 1, from 1 to where erf(x) rounds to 1.",
        lambda t: mp.log(mp.erfc(t + 1), 2),
        0,
        5 if is_double else 3,
        lambda t: max(mp.erfc(t + 1), 2.0 ** (4 - digits)),
        0.4,
    )
    yield Fit(
        "ERF_EXP2",
        "2^r for |r| ≤ 1/2, only as well as `erf` needs it.",
        lambda r: 2**r,
        -0.5,
        0.5,
        lambda _: 0.15,
        0.3,
    )
    yield Fit(
        "ERFC",
        "(1 + 2x) e^(x²) erfc(x) - 1 in (x - 3) / (x + 3), from 1/2 to where erfc(x) underflows.",
        scaled_erfc,
        -0.715,
        0.803 if is_double else 0.543,
        lambda _: 1,
        0.4,
    )
    yield Fit(
        "ERF_INV_NEAR",
        "erf_inv(x) / x in w - 2, for w = -ln(1 - x²) ≤ 4.",
        lambda t: erf_inv_ratio(t + 2),
        -2,
        2,
        lambda t: 1 / erf_inv_ratio(t + 2),
        1,
    )
    centre = 4 if is_double else 3
    yield Fit(
        "ERF_INV_FAR",
        f"erf_inv(x) / x in √w - {centre}, for greater w.",
        lambda t: erf_inv_ratio((t + centre) ** 2),
        2 - centre,
        6.01 - centre if is_double else 1,
        lambda t: 1 / (t + centre),
        1,
    )


def rounded_solution(
    points: list[tuple[Any, Any]], weights: list[Any], count: int, digits: int
) -> list[Any]:
    """Weighted least squares. Each coefficient is rounded before the higher ones are solved for."""
    moments, right = [], []
    for power in range(2 * count - 1):
        moments.append(mp.fsum(weights))
        if power < count:
            right.append(mp.fdot(weights, [y for _, y in points]))
        weights = [w * x for w, (x, _) in zip(weights, points, strict=True)]
    rows = [[*moments[i : i + count], right[i]] for i in range(count)]
    for pivot in reversed(range(count)):
        for i in range(pivot):
            factor = rows[i][pivot] / rows[pivot][pivot]
            rows[i] = [a - factor * b for a, b in zip(rows[i], rows[pivot], strict=True)]
    solution: list[Any] = []
    for i, row in enumerate(rows):
        exact = (row[-1] - mp.fdot(row[:i], solution)) / row[i]
        with mp.workprec(digits):
            solution.append(+exact)
    return solution


def solve(fit: Fit, digits: int) -> list[Any]:
    """The shortest polynomial within the budget, by Lawson's iteration toward the minimax one."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    points = [(x, fit.function(x)) for x in nodes]
    scales = [mp.mpf(fit.weight(x)) * 2**digits for x in nodes]
    for count in range(2, 40):
        weights = [scale**2 for scale in scales]
        for _ in range(REWEIGHTINGS):
            solution = rounded_solution(points, weights, count, digits)
            errors = [
                abs(horner(solution, x) - y) * scale
                for (x, y), scale in zip(points, scales, strict=True)
            ]
            if max(errors) <= fit.budget:
                print(f"{fit.name}: {count} terms, {float(max(errors)):.3f}", file=sys.stderr)
                return solution
            if max(errors) > 5 * fit.budget:
                break
            weights = [w * error for w, error in zip(weights, errors, strict=True)]
    raise ArithmeticError(f"no polynomial fits {fit.name} to {digits} digits")


def horner(coefficients: list[Any], x: Any) -> Any:
    total = 0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def literal(value: Any, digits: int) -> str:
    """The shortest decimal that rounds to `value`."""
    with mp.workprec(digits):
        texts = (f"{float(value):.{places}e}" for places in range(17))
        return repr(float(next(text for text in texts if mp.mpf(text) == value)))


def main() -> None:
    print(
        "//! Coefficients, from the constant term up. scripts/fit_polynomials.py writes this file."
    )
    print('\n#![allow(clippy::approx_constant, reason = "they are fitted, not mistyped")]')
    for module, kind, digits in ("single", "f32", SINGLE), ("double", "f64", DOUBLE):
        print(f"\n#[rustfmt::skip]\npub(super) mod {module} {{")
        for fit in fits(digits):
            terms = [literal(value, digits) for value in solve(fit, digits)]
            print(f"    /// {fit.doc}")
            print(f"    pub const {fit.name}: [{kind}; {len(terms)}] = [")
            step = 3 if digits == DOUBLE else 5
            for start in range(0, len(terms), step):
                print(" " * 8 + ", ".join(terms[start : start + step]) + ",")
            print("    ];")
        print("}")


if __name__ == "__main__":
    main()
