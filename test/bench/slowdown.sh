# How much the measured work slows: under `numatop report -- COMMAND`, with call chains and first
# touch, and beside the monitor with its defaults.
placement=$BUILD/workloads/placement

# own_seconds COMMAND [LAUNCHER...]: the wall time of a shell command, as it sees it. Every run
# follows the same pause, in which the monitor starts and a hypervisor may take back freed memory.
own_seconds() {
    "${@:2}" bash -c "sleep 0.5; TIMEFORMAT=%3R; time { $1; } >/dev/null" 2>&1 | tail -n 1
}

under_report() { "$NUMATOP" report --as-root -o /dev/null -- "$@"; }

beside_monitor() {
    "$NUMATOP" -d /dev/null </dev/null &
    "$@"
    kill $!
    wait $! || true
}

# What the kernel takes from each fault while any page fault event exists, even one that is off.
under_fault_counter() { perf stat -a -e page-faults -o /dev/null -- "$@"; }

# slow_down JOB COMMAND LAUNCHER GOAL [PEER PEER_LAUNCHER]. Runs take turns, and the pair with the
# median ratio counts, so that a drifting machine is fair.
slow_down() {
    local alone profiled
    read -r _ alone profiled < <(
        for _ in {1..11}; do
            echo "$(own_seconds "$2" "${6:-env}") $(own_seconds "$2" "$3")"
        done | awk '{print $2 / $1, $0}' | sort -g | sed -n 6p
    )
    row "$1" s "$profiled" "${5:-unprofiled}" "$alone" "$4"
}

# Fixed amounts of work by programs that others wrote.
googletest=/usr/src/googletest/googletest
declare -A programs=(
    [A compiler]="g++ -O2 -c -o /dev/null -I$googletest{,/include} $googletest/src/gtest-port.cc"
    [Shell commands]='for _ in {1..600}; do sed s/the/a/ /etc/services | sort | uniq -c | wc -l; done'
    [A JVM]='jdeps -v -m java.desktop'
    [sysbench]='sysbench memory --memory-block-size=256M --memory-total-size=1G --memory-access-mode=rnd run'
)
for name in "${!programs[@]}"; do
    slow_down "$name beside the monitor" "${programs[$name]}" beside_monitor 1.01
done
slow_down "sysbench under report" "${programs[sysbench]}" under_report 1.03
fault_heavy="for _ in {1..8}; do $placement mib=256 huge=0 rounds=0; done"
slow_down "Fault-heavy work under report" "$fault_heavy" under_report 1.03
slow_down "Fault-heavy work under report" "$fault_heavy" under_report 1.03 \
    "perf stat -e page-faults" under_fault_counter
