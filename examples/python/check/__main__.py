"""Checks the extension with NumPy, and on a GPU with PyTorch, CuPy and JAX in one process.

Each scenario is a process of its own, under a time limit, and has to exit cleanly. With
CUPRUM_REQUIRE_GPU=1, a missing GPU or library is a failure.
"""

import ctypes
import faulthandler
import importlib.util
import os
import subprocess
import sys

SECONDS = 150
ON_GPU = ["torch", "cupy", "jax"]


def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def passes(*scenario: str) -> bool:
    print("==", *scenario, flush=True)
    # JAX would take most of the card, and round 64-bit types.
    settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_ENABLE_X64": "1"}
    command = [sys.executable, "-u", "-B", __file__, *scenario]
    try:
        status = subprocess.run(command, env=os.environ | settings, timeout=SECONDS + 10).returncode
    except subprocess.TimeoutExpired:
        print("FAILED: the process hangs")
        return False
    if status != 0:
        print(f"FAILED: exit status {status}")
    return status == 0


def main() -> int:
    installed = [name for name in ON_GPU if importlib.util.find_spec(name)]
    on_cpu = ["numpy", *(name for name in installed if name != "cupy")]
    scenarios = [["cpu", "all", "extension", *on_cpu], *[["cpu", "exit", "extension", "numpy"]] * 3]
    missing = [f"{name} is not installed" for name in ON_GPU if name not in installed]
    if not has_gpu():
        missing = ["there is no GPU"]
    elif installed:
        # With global symbols on either side, neither may bind to the other's `cu*` functions.
        scenarios.append(["gpu", "all", "global-extension", *installed])
        scenarios.append(["gpu", "all", "global-driver", *reversed(installed), "extension"])
        scenarios += [["gpu", "exit", "extension", name] for name in installed]
    results = [passes(*scenario) for scenario in scenarios]

    is_required = os.environ.get("CUPRUM_REQUIRE_GPU") == "1"
    for reason in missing:
        print(f"{'FAILED' if is_required else 'SKIPPED'}: checks on the GPU, because {reason}")
    passed = all(results) and not (missing and is_required)
    print("Validation PASSED" if passed else "Validation FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    import scenario

    sys.exit(scenario.run(sys.argv[1] == "gpu", sys.argv[2] == "all", sys.argv[3:]))
