#!/usr/bin/env bash
# Runs real NCCL ranks on one GPU, over loopback, under torchrun and mpirun. A failure does not stop
# the other cases. `cuprum`, `distributed-cg` and `suite` must be in the current folder.
# The logs go under the folder in CUPRUM_TEST_LOGS, or else a temporary one. The timings say nothing about real links.
set -u

# A launcher starts this as each rank: as-rank FATE VICTIM LOG COMMAND...
if [[ "${1-}" == as-rank ]]; then
    fate=$2 victim=$3 rank="${RANK-${OMPI_COMM_WORLD_RANK-${PMI_RANK-}}}"
    # NCCL refuses two ranks on one card, unless each claims to be on a machine of its own.
    export NCCL_HOSTID="rank-$rank" NCCL_DEBUG=INFO NCCL_DEBUG_FILE="$4.nccl$rank"
    shift 4
    [[ $fate == lives ]] && exec "$@"
    # The launcher must see no failure, or it would end the other ranks itself.
    if [[ $rank != "$victim" ]]; then
        "$@"
        echo "survivor $rank ended with status $? after $SECONDS s"
    elif [[ $fate == killed ]]; then
        "$@" &
        until grep -qs 'Init COMPLETE' "$NCCL_DEBUG_FILE" || ((SECONDS > 15)); do sleep 0.1; done
        sleep 5
        kill -KILL $! && echo "rank $rank was killed after $SECONDS s"
    fi
    exit 0
fi

self="$(realpath "$0")"
logs="${CUPRUM_TEST_LOGS:-$(mktemp -d)}/ranks"
mkdir -p "$logs" || exit
rm -f "$logs"/*
for folder in /opt/amazon/openmpi/bin /usr/lib64/openmpi/bin; do PATH="$PATH:$folder"; done

if [[ -z "${CUPRUM_NCCL-}" ]]; then
    packaged="$(python3 -c 'import nvidia.nccl as n; print(n.__path__[0])' 2>/dev/null)/lib/libnccl.so.2"
    [[ -f $packaged ]] && export CUPRUM_NCCL="$packaged"
fi
export CUPRUM_REQUIRE_GPU=1 CUPRUM_TIMEOUT=30 OMP_NUM_THREADS=1
export NCCL_NET=Socket NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
port=29600

# check NAME COUNT PATTERN COMMAND...: in the background. It must succeed, and print PATTERN that often.
check() {
    local name=$1 count=$2 pattern=$3 log="$logs/$1" start=$SECONDS
    shift 3
    {
        timeout --kill-after 3 45 "$@" </dev/null >"$log.out" 2>&1
        local status=$? verdict=FAILED
        [[ $status == 0 && $(grep -oE "$pattern" "$log.out" | wc -l) == "$count" ]] && verdict=ok
        echo "$verdict $name: status $status, $((SECONDS - start)) s" | tee "$log.verdict"
    } &
}

# launch LAUNCHER RANKS FATE VICTIM PROGRAM ARGUMENTS...
launch() {
    local launcher=$1 ranks=$2 fate=$3 victim=$4 name="$1-$2-${5#./}-$3" start
    shift 4
    port=$((port + 1))
    if [[ $launcher == torchrun ]]; then
        start=(torchrun --nproc-per-node "$ranks" --master-addr 127.0.0.1 --master-port "$port" --no-python)
    else
        start=(mpirun -n "$ranks" -host "localhost:$ranks" --bind-to none)
        # Only Open MPI names the job, from which the ranks derive a port.
        mpirun --version 2>&1 | grep -q Open || start=(env "MASTER_PORT=$port" "${start[@]}")
    fi
    local expected=(1 'Validation PASSED')
    [[ $fate == killed ]] && expected=($((2 * ranks - 1)) 'status 2 |failed on rank|was killed')
    [[ $fate == absent ]] && expected=($((2 * ranks - 2)) 'status 2 |cannot join')
    check "$name" "${expected[@]}" "${start[@]}" "$self" as-rank "$fate" "$victim" "$logs/$name" "$@"
}

./cuprum doctor | grep -E 'driver|cuda:|nccl'
collectives=(./cuprum collectives --elements 65536 --iters 3)

# This one also fills the driver's cache of compiled kernels.
check alone 1 'Validation PASSED' "${collectives[@]}" --device 0
wait

# Busy ranks take turns on the card, so more of them at once would be no quicker.
CUPRUM_TIMEOUT=4 launch torchrun 2 absent 1 "${collectives[@]}"
CUPRUM_TIMEOUT=4 launch mpirun 4 absent 0 "${collectives[@]}"
for ranks in 2 4; do
    for launcher in torchrun mpirun; do
        launch "$launcher" "$ranks" lives none "${collectives[@]}"
        launch "$launcher" "$ranks" lives none ./distributed-cg
    done
    wait
done

CUPRUM_TIMEOUT=6 launch torchrun 4 killed 1 ./cuprum collectives --elements 65536 --iters 1000000
CUPRUM_TIMEOUT=6 launch mpirun 2 killed 0 ./cuprum collectives --elements 65536 --iters 1000000
wait
NCCL_DEBUG=WARN check suite 0 SKIPPED ./suite distributed::processes distributed::results::without
wait

printf '\n== torchrun-2-cuprum-lives\n'
tail -n 14 "$logs/torchrun-2-cuprum-lives.out"
grep -hE -m 2 'survivor|^error' "$logs"/*-{killed,absent}.out | cut -c 1-330
failures=0
for verdict in $(grep -l ^FAILED "$logs"/*.verdict); do
    log="${verdict%.verdict}" failures=$((failures + 1))
    printf '\n== %s\n' "$(<"$verdict")"
    grep -E -A 1 'error|Error|panicked|wrong|SKIPPED|FAILED' "$log.out" | cut -c 1-400 | head -n 6
    grep -hs WARN "$log".nccl* | cut -c 1-250 | head -n 2
done
echo "$failures of $(find "$logs" -name '*.verdict' | wc -l) cases failed, in $SECONDS s; the logs are in $logs"
((failures == 0))
