# The size of a recording beside perf's with copied stacks, of the same run at the same rate; and
# the memory and time that a replayed week of process churn takes, beside a tenth of it.
cd "$INPUTS"

# compare_sizes NAME COMMAND
compare_sizes() {
    "$NUMATOP" record --force -F 1000 -o size.numatop -- \
        perf record -q -N -e cpu-clock -F 1000 --call-graph dwarf -o size.data -- bash -c "$2" \
        >/dev/null 2>&1
    row "recording of $1" KiB $(($(stat -c %s size.numatop) / 1024)) \
        'perf record --call-graph dwarf' $(($(stat -c %s size.data) / 1024)) 0.05
    rm -f size.numatop size.data size.data.old
}

if command -v perf >/dev/null; then
    compare_sizes 'a memory-bound program' "$BUILD/workloads/split chase seconds=4"
    compare_sizes 'a compiler' \
        "echo '#include <bits/stdc++.h>' | ${CXX:-g++} -std=c++20 -O2 -S -o /dev/null -xc++ -"
else
    skip 'recording size' 'needs perf'
fi

# replay HOURS: sets SECONDS_TAKEN, of CPU time, and PEAK_MIB.
replay() {
    "$BUILD/workloads/churn_stream" "$1" |
        /usr/bin/time -f '%U %S %M' -o replay.time "$NUMATOP" report -i - >replay.txt 2>/dev/null
    local samples=$(awk "BEGIN {printf \"%.0f\", $1 * 3600 * 20}")
    grep -q " $samples samples" replay.txt || { echo "the replay lost samples" >&2; return 1; }
    read -r SECONDS_TAKEN PEAK_MIB < <(awk '{print $1 + $2, $3 / 1024}' replay.time)
}
replay 16.8
tenth_seconds=$SECONDS_TAKEN tenth_mib=$PEAK_MIB
replay 168
row 'a week of churn' MiB "$PEAK_MIB" 'a tenth of it' "$tenth_mib" 1.25
row 'a week of churn' 'CPU s' "$SECONDS_TAKEN" 'a tenth of it' "$tenth_seconds" 13
