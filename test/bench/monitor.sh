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

# With one node, no page would need looking up. This machine gets a second, without memory in use.
root=$INPUTS/two-nodes
nodes=$root/sys/devices/system/node
rm -rf "$root" && mkdir -p "$nodes"
for path in /proc /sys/* /sys/devices/* /sys/devices/system/*; do
    [[ -e $root$path ]] || ln -s "$path" "$root$path"
done
if [[ -e /sys/devices/system/node/node1 ]]; then
    root=/
else
    for node in 0 1; do
        mkdir "$nodes/node$node"
        ln -s /sys/devices/system/node/node0/{meminfo,numastat} "$nodes/node$node"
    done
    cp /sys/devices/system/node/node0/cpulist "$nodes/node0"
    echo >"$nodes/node1/cpulist"
    echo 10 20 >"$nodes/node0/distance"
    echo 20 10 >"$nodes/node1/distance"
    echo 0-1 | tee "$nodes"/{online,possible,has_memory} >/dev/null
    echo 0 >"$nodes/has_cpu"
fi

# compare WORKLOAD JOB GOAL OUR_OPTION PERF_OPTION
compare() {
    watch_screen "$NUMATOP" --root "$root" --source timer -F $rate $4
    local cpu=$CPU mib=$PEAK_MIB
    watch_screen perf top -e cpu-clock -F $rate $5
    result "$1" "$2" "CPU s" "$cpu" "perf top${5:+ $5}" "$CPU" "$3"
    result "$1" "$2" MiB "$mib" "perf top${5:+ $5}" "$PEAK_MIB" "$3"
}

watch_screen "$NUMATOP"
idle_cpu=$CPU
watch_screen htop
row "Monitor, idle" "CPU s" "$idle_cpu" htop "$CPU" 1

for workload in "${WORKLOADS[@]}"; do
    start_work "$workload" || continue
    compare "$workload" Monitor 0.5 '' ''
    compare "$workload" "Monitor with chains" 0.2 --chains -g
    stop_work
done
summarize
