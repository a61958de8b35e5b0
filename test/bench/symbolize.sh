# `numatop symbolize` beside the faster of addr2line and llvm-symbolizer-19, for 200,000 addresses
# and for one from a cold start. Memory is held against the same peer's.
libraries=/usr/lib/$(gcc -print-multiarch)

# random_addresses FILE COUNT
random_addresses() {
    readelf -SW "$1" | python3 -c '
import random, re, sys
start, size = (int(n, 16) for n in re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", sys.stdin.read()).groups())
random.seed(1)
for _ in range(int(sys.argv[1])): print(hex(start + random.randrange(size)))' "$2"
}

# compare_symbolizers JOB RUNS FILE ADDRESSES
compare_symbolizers() {
    local peer best='' best_wall best_mib
    for peer in 'llvm-symbolizer-19 --output-style=GNU -a' 'addr2line -afiC'; do
        # Without a line table addr2line searches the symbols for each address, for minutes.
        if [[ $best ]] && ! timeout "$(awk "BEGIN {print 1 + 2 * $best_wall}")" \
            $peer -e "$3" <"$4" >/dev/null; then
            continue
        fi
        measure "$2" "$peer -e $3 <$4"
        if [[ ! $best ]] || awk "BEGIN {exit !($WALL < $best_wall)}"; then
            best=${peer%% *} best_wall=$WALL best_mib=$PEAK_MIB
        fi
    done
    measure "$2" "$NUMATOP symbolize -e $3 <$4"
    row "$1" s "$WALL" "$best" "$best_wall" 0.5
    row "$1" MiB "$PEAK_MIB" "$best" "$best_mib" 1
}

for library in 'libasan.so.8:DWARF' 'libc.so.6:compressed debug file' 'libLLVM.so.19.1:no DWARF'; do
    name=${library%%:*}
    job="symbolize $name (${library#*:})"
    if [[ ! -e $libraries/$name ]]; then
        skip "$job" "needs $libraries/$name"
        continue
    fi
    random_addresses "$libraries/$name" 200000 >"$INPUTS/$name.many"
    head -n 1 "$INPUTS/$name.many" >"$INPUTS/$name.one"
    compare_symbolizers "$job, 200,000 addresses" 3 "$libraries/$name" "$INPUTS/$name.many"
    compare_symbolizers "$job, one address" 30 "$libraries/$name" "$INPUTS/$name.one"
done
