# perf.data to ranked, named call chains, beside perf report and samply. Each workload of the corpus
# is recorded once in each of three ways.
source "${BASH_SOURCE%/*}/corpus.bash"
command -v perf >/dev/null || { skip 'perf.data' 'needs perf'; exit; }
((EUID == 0)) || { skip perf.data "needs root"; exit; }
command -v samply >/dev/null || skip 'perf.data beside samply' 'needs samply'
cd "$INPUTS"
trap stop_work EXIT

# record FILE SAMPLES RATE OPTION... An idle CPU gives none, so it may need a second, longer try.
record() {
    local seconds=$(awk "BEGIN {print 1.04 * $2 / $3 / $(nproc)}") taken
    while :; do
        perf record -q -N -a -e cpu-clock -F "$3" "${@:4}" -o "$1" -- sleep "$seconds" >/dev/null
        rm -f "$1.old"
        taken=$("$NUMATOP" report -i "$1" --format json --top 1 2>/dev/null | jq .samples)
        ((taken < $2)) || return 0
        seconds=$(awk "BEGIN {print 1.08 * $seconds * $2 / $taken}")
    done
}

# compare WORKLOAD FILE JOB PERF_GOAL SAMPLY_GOAL MEMORY_GOAL
compare() {
    measure 3 "$NUMATOP report -i $2 --format folded"
    local ours=$WALL ours_cpu=$CPU ours_mib=$PEAK_MIB
    measure "$peer_runs" "perf report -i $2 --stdio --no-inline --no-children -g folded,0"
    result "$1" "$3" s "$ours" 'perf report' "$WALL" "$4"
    result "$1" "$3" 'CPU s' "$ours_cpu" 'perf report' "$CPU" "$4"
    result "$1" "$3" MiB "$ours_mib" 'perf report' "$PEAK_MIB" "$6"
    command -v samply >/dev/null || return 0
    measure "$peer_runs" "samply import --save-only --unstable-presymbolicate -o samply.json $2"
    result "$1" "$3" s "$ours" 'samply import' "$WALL" "$5"
}

for workload in "${WORKLOADS[@]}"; do
    if [[ ! -s $workload-dwarf.data ]]; then
        start_work "$workload" || continue
        record "$workload-small.data" 1000 1000 -g
        record "$workload-large.data" 500000 40000 -g -m 16M
        record "$workload-dwarf.data" 40000 4000 --call-graph dwarf -m 64M
        stop_work
    fi
    peer_runs=1  # after one that warms the caches
    compare "$workload" "$workload-large.data" 'perf.data, 500,000 chains' 0.1 0.5 0.25
    compare "$workload" "$workload-dwarf.data" 'perf.data, 40,000 copied stacks' 0.1 0.5 0.25
    peer_runs=5
    compare "$workload" "$workload-small.data" 'perf.data, 1,000 chains' 1 1 1
done
summarize
