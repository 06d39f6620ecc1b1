"""One process: loads the libraries and the extension in some order, and runs the checks."""

import ctypes
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import checks
from libraries import LIBRARIES, NumPy

LEFT_ALIVE: list[Any] = []


def load(name: str, on_gpu: bool) -> list[NumPy]:
    if name in LIBRARIES:
        library = LIBRARIES[name](on_gpu)
        library.host(library.array([1.0]) + 1)
        print(name, import_module(name).__version__)
        return [library]
    if sys.platform == "linux" and name == "global-driver":
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    elif sys.platform == "linux" and name == "global-extension":
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_GLOBAL)
        checks.extension()
        sys.setdlopenflags(flags)
    elif name == "extension":
        checks.extension()
    return []


def passes(name: str, check: Callable[[], object]) -> bool:
    print(f"{name} ... ", end="")
    try:
        check()
    except Exception:
        print(f"FAILED\n{traceback.format_exc()}")
        return False
    print("ok")
    return True


def leave_busy(library: NumPy) -> None:
    """Leaves live arrays, deleters that are due, and on a GPU queued work and a compile."""
    extension = checks.extension()
    inputs = [library.array(checks.scores(3, 50, 7)) for _ in range(6)]
    LEFT_ALIVE.append(extension.Shared(library.array(checks.scores(5))))
    if library.has_streams:
        library.delay()
    while inputs:
        LEFT_ALIVE.append(extension.capped_softmax(inputs.pop(), 2.0))


def run(on_gpu: bool, checks_all: bool, order: list[str]) -> int:
    libraries = [library for name in order for library in load(name, on_gpu)]
    jobs: list[tuple[str, Callable[[], object]]] = []
    if checks_all:
        jobs.append(("no driver symbol is exported", checks.symbols))
        for library in libraries:
            for check in checks.for_library(library):
                jobs.append((f"{library.name}: {check.__name__}", partial(check, library)))
            for other in libraries:
                name = f"{library.name}: every type to {other.name}"
                jobs.append((name, partial(checks.types, library, other)))
    jobs += [(f"{it.name}: busy at exit", partial(leave_busy, it)) for it in libraries]
    results = [passes(name, job) for name, job in jobs]
    return 0 if all(results) else 1
