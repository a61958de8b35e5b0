# The monitor beside `perf top` on each workload of the corpus, and beside htop on an idle machine.
# Each draws on a terminal of the same size for the same time, from its start to its exit.
source "${BASH_SOURCE%/*}/corpus.bash"
seconds=${MONITOR_SECONDS:-10}
rate=4000

for tool in perf htop tmux /usr/bin/time; do
    command -v $tool >/dev/null || { skip monitor "needs $tool"; exit; }
done
((EUID == 0)) || { skip monitor "needs root"; exit; }

terminal=(tmux -L "numatop-bench-$$" -f /dev/null)
trap 'stop_work; "${terminal[@]}" kill-server 2>/dev/null || true' EXIT
"${terminal[@]}" new-session -d -s keeper

cpu_seconds_of() { cat /proc/"$1"/task/*/schedstat | awk '{sum += $1} END {print sum / 1e9}'; }

# watch_screen COMMAND...: sets CPU (seconds), WARM_CPU (of the second half) and PEAK_MIB.
watch_screen() {
    local result=$INPUTS/monitor.$$
    "${terminal[@]}" new-session -d -s watched -x 132 -y 43 bash -c '
        TIMEFORMAT="%3U %3S"
        { time /usr/bin/time -f %M -o "$0.memory" "$@" 2>&3; } 3>&2 2>"$0.cpu"
        tmux wait-for -S ended' "$result" "$@"
    sleep "$((seconds / 2))"
    local pid=$(pgrep -nx 'numatop|perf|htop')
    local halfway=$(cpu_seconds_of "$pid")
    sleep "$((seconds / 2))"
    WARM_CPU=$(awk "BEGIN {print $(cpu_seconds_of "$pid") - $halfway}")
    "${terminal[@]}" send-keys -t watched q || { echo "$1 ended early" >&2; return 1; }
    # perf asks whether to quit.
    [[ $1 != perf ]] || "${terminal[@]}" send-keys -t watched y 2>/dev/null || true
    "${terminal[@]}" wait-for ended
    "${terminal[@]}" kill-session -t watched 2>/dev/null || true
    CPU=$(awk '{print $1 + $2}' "$result.cpu")
    PEAK_MIB=$(awk 'END {print $1 / 1024}' "$result.memory")
    rm "$result".*
}

# compare WORKLOAD JOB GOAL OUR_OPTION PERF_OPTION
compare() {
    watch_screen "${on_two_nodes[@]}" "$NUMATOP" --source timer -F $rate $4
    local cpu=$CPU warm=$WARM_CPU mib=$PEAK_MIB
    watch_screen perf top -e cpu-clock -F $rate $5
    result "$1" "$2" "CPU s" "$cpu" "perf top${5:+ $5}" "$CPU" "$3"
    result "$1" "$2, once warm" "CPU s" "$warm" "perf top${5:+ $5}" "$WARM_CPU" "$3"
    result "$1" "$2" MiB "$mib" "perf top${5:+ $5}" "$PEAK_MIB" "$3"
}

# So that the cost is not met by judging less. A sample without an address had nothing to judge.
missed_percent() {
    "${on_two_nodes[@]}" "$NUMATOP" report --source timer -F $rate --no-chains -t 3 --format json --top 0 2>/dev/null |
        jq '100 * (.lost + ([.processes[].unknown_by_reason[] | select(.reason != "no-address").samples] | add // 0))
            / (.lost + ([.processes[].samples] | add))'
}

watch_screen "$NUMATOP"
idle_cpu=$CPU
watch_screen htop
row "Monitor, idle" "CPU s" "$idle_cpu" htop "$CPU" 1

for workload in "${WORKLOADS[@]}"; do
    start_work "$workload" || continue
    compare "$workload" Monitor 0.5 '' ''
    compare "$workload" "Monitor with chains" 0.2 --chains -g
    result "$workload" "Samples lost, or whose page was missed" % "$(missed_percent)" "the limit" 10 1
    stop_work
done
summarize
