# How much work that keeps every CPU busy slows beside the monitor with its defaults, and beside
# `report`, which also collects call chains.
source "${BASH_SOURCE%/*}/corpus.bash"
((EUID == 0)) || { skip slowdown "needs root"; exit; }
rounds=${SLOWDOWN_ROUNDS:-7}
trap stop_work EXIT

once_on_every_cpu() {
    local jobs=()
    for _ in $(seq "$(nproc)"); do bash -ec "$1" & jobs+=($!); done
    for job in "${jobs[@]}"; do wait "$job"; done
}

# A second or two of each workload.
task_build() { once_on_every_cpu 'cd /usr/src/googletest/googletest; g++ -O2 -c -o /dev/null -I. -Iinclude src/gtest-port.cc'; }
task_postgres() { pgbench -n -c $((2 * $(nproc))) -t 2500; }
task_jvm() { once_on_every_cpu 'jdeps -v -m java.sql'; }
task_node() { once_on_every_cpu 'node --expose-internals parse.js 1'; }
task_shell() { once_on_every_cpu 'for _ in {1..500}; do sed s/the/a/ /etc/passwd | sort | uniq -c | wc -l; done'; }
task_memory() {
    sysbench memory --threads="$(nproc)" --memory-block-size=256M --memory-total-size=2G --memory-access-mode=rnd run
}
task_redis() { redis-benchmark -s socket -n 400000 -P 16 -r 1000000 -t set,get; }
task_python() { PYTHONPYCACHEPREFIX=$PWD once_on_every_cpu '/usr/bin/python3 -m compileall -qf /usr/lib/python3.*'; }
task_faults() { once_on_every_cpu "for _ in {1..8}; do $BUILD/workloads/placement mib=256 huge=0 ms=0; done"; }

# seconds_of WORKLOAD [OBSERVER...]. Every run follows the same pause, in which the observer starts.
seconds_of() {
    local observer=''
    (($# == 1)) || { "${@:2}" </dev/null >/dev/null 2>&1 & observer=$!; }
    sleep 0.5
    local start=$EPOCHREALTIME
    "task_$1" >/dev/null 2>&1 || { echo "the task $1 failed" >&2; return 1; }
    awk "BEGIN {print $EPOCHREALTIME - $start}"
    [[ -z $observer ]] || { kill $observer; wait $observer || true; }
}

# Runs take turns, and the round with the median ratio counts, so that a drifting machine is fair.
# It prints the seconds beside the monitor and alone, and then the same for `report`.
time_workload() {
    case $1 in postgres | redis) "start_$1" ;; node) write_parser ;; esac >/dev/null 2>&1
    seconds_of "$1" >/dev/null
    for _ in $(seq "$rounds"); do
        seconds_of "$1" "${on_two_nodes[@]}" "$NUMATOP" -d /dev/null
        seconds_of "$1"
        seconds_of "$1" "${on_two_nodes[@]}" "$NUMATOP" report -t 1h
    done | paste - - - >rounds
    for column in 1 3; do
        awk -v at=$column '{print $at / $2, $at, $2}' rounds | sort -g | sed -n "$((rounds / 2 + 1))s/[^ ]* //p"
    done | paste -s
}

for workload in "${WORKLOADS[@]}" faults; do
    work_folder=$(mktemp -d)
    set -m
    (cd "$work_folder" && time_workload "$workload") >"$INPUTS/slowdown.times" </dev/null &
    work_group=$!
    set +m
    wait $work_group
    stop_work
    read -r monitored alone reported alone_again <"$INPUTS/slowdown.times"
    if [[ $workload == faults ]]; then
        row "Fault-heavy work beside the monitor" s "$monitored" unprofiled "$alone" 1.03
        row "Fault-heavy work beside report" s "$reported" unprofiled "$alone_again" 1.03
    else
        result "$workload" "Work beside the monitor" s "$monitored" unprofiled "$alone" 1.01
        result "$workload" "Work beside report" s "$reported" unprofiled "$alone_again" 1.01
    fi
done
summarize
