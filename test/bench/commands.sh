# The commands and formats that have no peer, on a compiler sampled at ten times the usual rate, whose
# stacks hardly recur: a second of it, and a minute.
cd "$INPUTS"

# record_compiler SECONDS FILE
record_compiler() {
    [[ -s $2 ]] || "$NUMATOP" record --force --as-root -F 10000 -t "$1" -o "$2" -- timeout "$1" bash -c "
        while :; do echo '#include <bits/stdc++.h>' | ${CXX:-g++} -std=c++20 -O2 -S -o /dev/null -xc++ -; done" \
        >/dev/null 2>&1 || (($? == 124))
}
record_compiler 1 small.numatop
record_compiler 60 compiler.numatop

views=$("$NUMATOP" report --help | sed -z 's/|\n */|/g' | grep -oP -- '--view \K\S+' | tr '|' ' ')

# slowest JOB RUNS ARGUMENTS...: a row for the slowest of some commands, in which FILE is $file.
slowest() {
    local arguments worst=0 which
    for arguments in "${@:3}"; do
        measure "$2" "$NUMATOP ${arguments//FILE/$file} </dev/null"
        if awk "BEGIN {exit !($WALL > $worst)}"; then worst=$WALL which=$arguments; fi
    done
    row "$1\`$which\`" s "$worst" "the limit" "$limit" 1
}

commands=('report -i FILE --format '{text,json,csv,folded,pprof,html}
    'report -i FILE --group-by program' 'report -i FILE --from +0s --to +1s'
    'diff FILE FILE --format '{text,json,html}
    'serve -i FILE --listen 127.0.0.1:0 -t 0.1' '-i FILE -d -' 'record --force -i FILE -o copy.numatop')
mapfile -t view_commands < <(printf 'report -i FILE --view %s --top 1000\n' $views)

file=small.numatop limit=0.2
slowest "A second, the slowest command: " 3 "${commands[@]}" "${view_commands[@]}" info "lookup -p $$ libc.so getpid"

file=compiler.numatop limit=2
for command in "${commands[@]}"; do slowest "A minute: " 3 "$command"; done
slowest "A minute, the slowest view: " 1 "${view_commands[@]}"

# With one node there are no findings or episodes to look for.
"$BUILD/workloads/server_stream" loads 2 | "$NUMATOP" record --force -i - --symfs / -o nodes.numatop 2>/dev/null
file=nodes.numatop
slowest "A million samples of 16 nodes, the slowest command: " 1 "${commands[@]}" "${view_commands[@]}"
