# The commands and formats that have no peer, on a minute of a compiler sampled at ten times the usual
# rate, whose stacks hardly recur.
cd "$INPUTS"
if [[ ! -s compiler.numatop ]]; then
    "$NUMATOP" record --force --as-root -F 10000 -t 60 -o compiler.numatop -- timeout 60 bash -c "
        while :; do echo '#include <bits/stdc++.h>' | ${CXX:-g++} -std=c++20 -O2 -S -o /dev/null -xc++ -; done" \
        >/dev/null 2>&1 || (($? == 124))
fi
samples=$("$NUMATOP" report -i compiler.numatop --format json --top 1 | jq .samples)

# timed JOB ARGUMENTS
timed() {
    measure 3 "$NUMATOP $2 </dev/null"
    row "$1" s "$WALL" "the limit" 2 1
}

for format in text json csv folded pprof; do
    timed "report --format $format, $samples samples" "report -i compiler.numatop --format $format"
done
timed "serve, from the same" "serve -i compiler.numatop --listen 127.0.0.1:0 -t 0.1"

slowest=0
for view in $("$NUMATOP" report --help | sed -z 's/|\n */|/g' | grep -oP -- '--view \K\S+' | tr '|' ' '); do
    measure 1 "$NUMATOP report -i compiler.numatop --view $view --top 1000"
    if awk "BEGIN {exit !($WALL > $slowest)}"; then slowest=$WALL slowest_view=$view; fi
done
row "report --view $slowest_view --top 1000, the slowest view" s "$slowest" "the limit" 2 1

timed "diff of two such recordings" "diff compiler.numatop compiler.numatop"
timed "diff --format json" "diff --format json compiler.numatop compiler.numatop"
timed "Dump of all 60 intervals" "-i compiler.numatop -d -"
timed "record, from the same" "record --force -i compiler.numatop -o copy.numatop"
timed "info" info
timed "lookup" "lookup -p $$ libc.so getpid"
