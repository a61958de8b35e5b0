# The monitor on a crowded machine, beside top, and the engine on the samples of a large one.
((EUID == 0)) || { skip scale "needs root"; exit; }
watch() { python3 "$(dirname "${BASH_SOURCE[0]}")/drive_screen.py" 10 "$@"; }

# crowd JOB WORKLOAD OUR_OPTIONS KEYS TOP_OPTIONS. Sampling goes on between refreshes, so the cost of
# one is taken from what 35 more of them add.
crowd() {
    local seldom often top wait_ms
    exec 3< <(exec "$BUILD/workloads/lifecycle" $2)
    workload=$!
    trap 'kill $workload' EXIT
    read -r _ <&3
    read -r seldom wait_ms < <(watch "$4" "$NUMATOP" --interval 2 ${3/PID/$workload})
    read -r often _ < <(watch '' "$NUMATOP" --interval 0.25 ${3/PID/$workload})
    read -r top _ < <(watch '' top -d 2 ${5/PID/$workload})
    kill $workload
    trap - EXIT
    cat <&3
    row "$1: slowest key" ms "$wait_ms" "the limit" 50 1
    if awk "BEGIN {exit !($often > $seldom)}"; then
        row "$1: a refresh" "CPU ms" "$(awk "BEGIN {print ($often - $seldom) * 1000 / 35}")" \
            "top${5:+ -H}" "$(awk "BEGIN {print $top * 1000 / 5}")" 1
    else
        skip "$1: a refresh" "it is less than the sampling's cost varies"
    fi
    row "$1: in all" "% of a core" "$(awk "BEGIN {print $seldom * 10}")" "the budget" 5.1 1
}

crowd "30,000 threads" "threads 30000" '-p PID --view threads' '>>-0lbcb' '-H -p PID'
crowd "60,000 mappings" "mappings 60000" '' $'>>-0nh\rlcwh' ''
crowd "A fork storm" fork-storm '' $'>>-0nh\rlcwh' ''
crowd "10,000 processes" "processes 10000" '' $'>>-0nh\rlcwh' ''

for source in timer loads; do
    "$BUILD/workloads/server_stream" $source 10 >"$INPUTS/server.data"
    "$NUMATOP" report -i "$INPUTS/server.data" --symfs / | grep -c ' 5120000 samples' >/dev/null
    measure 3 "taskset -c 0 $NUMATOP report -i $INPUTS/server.data --symfs /"
    row "5.12 million $source samples of 512 CPUs" "CPU s" "$CPU" "2 million a second" 2.56 1
    rm "$INPUTS/server.data"
done

root=$INPUTS/server-root
mkdir -p "$root/sys/devices/system/cpu"
echo 0-511 >"$root/sys/devices/system/cpu/online"
ln -sfn /proc "$root/proc"
read -r cores rate < <("$BUILD/busy_server" "$root" 24)
row "512 busy CPUs, simulated, at the default rate of $rate Hz" cores "$cores" "the budget" 0.562 1
