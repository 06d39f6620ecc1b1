#!/usr/bin/env bash
# Tests Cuprum on this machine's GPU. A failure does not stop the later steps.
# The programs are unpacked beside this script.
#
#   run            the commands, then the tests
#   run python     only the Python extension, which needs NumPy, PyTorch, CuPy and JAX in python3
#   run sanitize   the tests with `sanitize` in their names, under compute-sanitizer
#   run ranks      several ranks on NCCL, under torchrun and mpirun
set -u
cd "$(dirname "$0")" || exit
tar -xzf programs.tar.gz || exit
export CUPRUM_REQUIRE_GPU=1
failures=()

step() {
    printf '\n$ %s\n' "$*"
    "$@" || failures+=("$*")
}

case "${1-}" in
"")
    step ./cuprum devices
    # Naming the device rules out the fallback to the CPU.
    step ./cuprum zero-copy --device 0
    step ./cuprum graphs --device 0
    step ./cuprum graphs --chain 8 --device 0
    step ./cuprum matmul --device 0
    step ./tour
    step ./suite --quiet
    step env PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" python3 -B check
    ;;
python)
    step env PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" python3 -B check
    ;;
ranks)
    step ./ranks
    ;;
sanitize)
    PATH="${CUPRUM_CUDA_BIN:+$CUPRUM_CUDA_BIN:}$PATH:/usr/local/cuda/bin"
    if ! command -v compute-sanitizer >/dev/null; then
        echo "error: compute-sanitizer was not found; put its folder on PATH or in CUPRUM_CUDA_BIN" >&2
        exit 1
    fi
    if ! ./suite --list sanitize | grep ': test$' >/dev/null; then
        echo "error: no test has 'sanitize' in its name" >&2
        exit 1
    fi
    export CUPRUM_TEST_SANITIZER=1
    for tool in memcheck racecheck synccheck; do
        # Counting a kernel's parameters ends with a call that the driver refuses, by design.
        step compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1 ./suite --test-threads 1 sanitize
    done
    ;;
*)
    echo "usage: $0 [python | ranks | sanitize]" >&2
    exit 2
    ;;
esac

echo
if ((${#failures[@]})); then
    printf 'FAILED: %s\n' "${failures[@]}"
    exit 1
fi
echo "All passed."
