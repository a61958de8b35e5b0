# How much `numatop report -- COMMAND`, with call chains and first touch, slows the command itself.
placement=$BUILD/workloads/placement

# own_seconds COMMAND [LAUNCHER...]: the wall time of a shell command, as it sees it.
own_seconds() {
    "${@:2}" bash -c "TIMEFORMAT=%3R; time { $1; } >/dev/null" 2>&1 | tail -n 1
}

# Runs take turns, and the pair with the median ratio counts, so that a drifting machine is fair.
slow_down() {
    local alone profiled
    read -r _ alone profiled < <(
        for _ in {1..9}; do
            echo "$(own_seconds "$2") $(own_seconds "$2" "$NUMATOP" report --as-root -o /dev/null --)"
        done | awk '{print $2 / $1, $0}' | sort -g | sed -n 5p
    )
    row "$1 under report" s "$profiled" "unprofiled" "$alone" 1.03
}

slow_down "Memory-bound workload" "$placement mib=512 rounds=200"
slow_down "Fault-heavy workload" "for _ in {1..8}; do $placement mib=256 huge=0 rounds=0; done"
