# What every benchmark script may call. $NUMATOP is the program, $BUILD the build folder and
# $INPUTS a folder that keeps generated inputs between runs.

# row JOB UNIT OURS PEER THEIRS GOAL: GOAL is the largest acceptable OURS / THEIRS.
row() {
    awk -v job="$1" -v unit="$2" -v ours="$3" -v peer="$4" -v theirs="$5" -v goal="$6" 'BEGIN {
        if (ours !~ /^[0-9][-+.0-9e]*$/ || !(theirs + 0 > 0)) {
            printf "| %s | | | | | | **missed**: no figure |\n", job
            exit
        }
        ratio = ours / theirs
        printf "| %s | %s | %.4g | %s | %.4g | %.3f | %s %s |\n", job, unit, ours, peer, theirs,
            ratio, goal, ratio <= goal ? "met" : "**missed**"
    }'
}

# skip JOB REASON
skip() { echo "| $1 | | | | | | skipped: $2 |"; }

# measure_once COMMAND: sets WALL (seconds) and PEAK_MIB for a shell command, whose output is
# discarded.
measure_once() {
    local result=$INPUTS/measure.$$ start=$EPOCHREALTIME
    /usr/bin/time -f %M -o "$result" bash -c "$1" >/dev/null 2>&1
    WALL=$(awk "BEGIN {print $EPOCHREALTIME - $start}")
    PEAK_MIB=$(awk 'END {print $1 / 1024}' "$result")
    rm "$result"
}

# measure RUNS COMMAND: the same over several runs, with WALL as their median and CPU as their mean.
measure() {
    local result=$INPUTS/measure.$$
    measure_once "$2"
    hyperfine --runs "$1" --style none --export-json "$result" "$2" 2>/dev/null
    read -r WALL CPU < <(jq -r '.results[0] | "\(.median) \(.user + .system)"' "$result")
    rm "$result"
}
