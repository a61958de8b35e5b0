# The monitor beside `perf top` while every CPU is busy, and beside htop on an idle machine. Each
# draws on a terminal of the same size for the same time, from its start to its exit.
seconds=${MONITOR_SECONDS:-20}
rate=4000

for tool in perf htop tmux /usr/bin/time; do
    command -v $tool >/dev/null || { skip monitor "needs $tool"; exit; }
done
((EUID == 0)) || { skip monitor "needs root"; exit; }

terminal=(tmux -L "numatop-bench-$$" -f /dev/null)
busy=()
stop_work() { ((${#busy[@]} == 0)) || kill "${busy[@]}"; busy=(); }
trap 'stop_work; "${terminal[@]}" kill-server 2>/dev/null || true' EXIT
"${terminal[@]}" new-session -d -s keeper

# watch_screen COMMAND...: sets CPU (seconds) and PEAK_MIB. Bash's `time` counts in milliseconds.
watch_screen() {
    local result=$INPUTS/monitor.$$
    "${terminal[@]}" new-session -d -s watched -x 132 -y 43 bash -c '
        TIMEFORMAT="%3U %3S"
        { time /usr/bin/time -f %M -o "$0.memory" "$@" 2>&3; } 3>&2 2>"$0.cpu"
        tmux wait-for -S ended' "$result" "$@"
    sleep "$seconds"
    "${terminal[@]}" send-keys -t watched q || { echo "$1 ended early" >&2; return 1; }
    # perf asks whether to quit.
    [[ $1 != perf ]] || "${terminal[@]}" send-keys -t watched y 2>/dev/null || true
    "${terminal[@]}" wait-for ended
    "${terminal[@]}" kill-session -t watched 2>/dev/null || true
    CPU=$(awk '{print $1 + $2}' "$result.cpu")
    PEAK_MIB=$(awk 'END {print $1 / 1024}' "$result.memory")
    rm "$result".*
}

# compare JOB CPU_GOAL MEMORY_GOAL OUR_OPTIONS PEER...
compare() {
    watch_screen "$NUMATOP" $4
    local cpu=$CPU mib=$PEAK_MIB peer="${*:5}"
    watch_screen "${@:5}"
    row "$1: CPU" s "$cpu" "$peer" "$CPU" "$2"
    [[ $3 == - ]] || row "$1: memory" MiB "$mib" "$peer" "$PEAK_MIB" "$3"
}

compare "monitor, idle, $seconds s" 1 - '' htop

# Half of the CPUs run an interpreter, with deep stacks and much hot code, and half a tight loop.
for ((cpu = 0; cpu < $(nproc); ++cpu)); do
    if ((cpu % 2 == 0)); then
        python3 -c '
import json
rows = [{"id": i, "tags": [str(i)] * 3} for i in range(300000)]
while True: json.loads(json.dumps(sorted(rows, key=lambda row: row["tags"])))' &
    else
        "$BUILD/workloads/split" gather seconds=3600 &
    fi
    busy+=($!)
done
compare "monitor, $rate Hz, $seconds s" 0.5 0.5 "--source timer -F $rate" \
    perf top -e cpu-clock -F $rate
compare "monitor with chains, $rate Hz, $seconds s" 0.2 0.2 "--source timer -F $rate --chains" \
    perf top -e cpu-clock -F $rate -g
