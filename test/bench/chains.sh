# The share of samples whose chain is cut, or is not the program's true one, for each kind of binary.
# The start and the end of the process count against us.
sources=$(dirname "${BASH_SOURCE[0]}")/chains
rm -rf "$INPUTS/chains"
mkdir "$INPUTS/chains"
cd "$INPUTS/chains"

# judge KIND PATTERN COMM COMMAND...: PATTERN is a regular expression for "outermost;...;innermost;".
judge() {
    local kind=$1 pattern=$2 comm=$3 samples wrong
    shift 3
    if ! "$NUMATOP" report --format json --top 0 -F 2000 --as-root -o report.json -- "$@" >/dev/null; then
        skip "chains: $kind" "cannot run it here"
        return
    fi
    read -r samples wrong < <(jq -r --arg pattern "$pattern" --arg comm "$comm" '
        def total: map(.samples) | add // 0;
        [.processes[] | select(.comm | test($comm)) | .chains[]]
        | total as $all
        | map(select(.end == "whole" and (.chain | reverse | join(";") + ";" | test($pattern))))
        | "\($all) \(100 - 100 * total / $all)"' report.json)
    mv report.json "${kind//[^a-zA-Z0-9]/_}.json"
    row "chains: $kind ($samples samples)" '% cut or wrong' "$wrong" allowed 5 1
}

libc='((__libc_start[a-z_]*|libc\.so\.6\+0x[0-9a-f]+);)+'
sort='(([a-z_]*(sort|memcpy|memmove)[^;]*|libc\.so\.6\+0x[0-9a-f]+);)+'
# An interrupt may add kernel frames to any chain.
kernel='((asm_|entry_SYSCALL).*)?'
c_chain() { echo "^_start;${libc}main;${1:-}outer;($sort(compare;(middle;(leaf;${2:-})?)?)?)?$kernel\$"; }
compile() { gcc -O2 -fomit-frame-pointer "$sources/calls.c" -o "$@"; }

# built KIND NAME SCRIPT [PATTERN]: SCRIPT makes ./NAME, which it knows as $out.
built() {
    local out=$2
    if eval "$3" 2>/dev/null; then
        judge "$1" "${4:-$(c_chain)}" "^$out" "./$out"
    else
        skip "chains: $1" "cannot build it here"
    fi
}
split_off() { objcopy --only-keep-debug "$1" "$1.debug" && strip "$1"; }

for linker in bfd gold lld mold; do
    built "$linker, PIE" $linker 'compile $out -fuse-ld=$linker'
    built "$linker, not PIE" $linker-fixed 'compile $out -fuse-ld=$linker -no-pie'
done
built 'static, no .eh_frame_hdr' static 'compile $out -static -Wl,--no-eh-frame-hdr'
built 'static PIE' static-pie 'compile $out -static-pie'
built ELF32 narrow 'compile $out -m32' "$(c_chain | sed 's/\$$/(__x86.get_pc_thunk[^;]*;)?$/')"
for hash in sysv gnu; do
    built "no section headers, $hash hash" $hash \
        'compile $out -rdynamic -Wl,--hash-style=$hash && llvm-objcopy-19 --strip-sections $out' \
        "$(c_chain)"
done
built '.debug_frame by .gnu_debuglink' linked 'compile $out -g -fno-asynchronous-unwind-tables &&
    split_off $out && objcopy --add-gnu-debuglink=$out.debug $out'
export DEBUGINFOD_CACHE_PATH=$PWD/cache
built 'debug file by build id, dwz, compressed' by-id 'compile $out -g && cp $out twin &&
    dwz -m "$PWD/shared" $out twin && split_off $out &&
    folder=cache/$(readelf -n $out | sed -n "s/.*Build ID: //p") && mkdir -p $folder &&
    objcopy --compress-debug-sections $out.debug $folder/debuginfo'
built MiniDebugInfo mini 'compile $out && split_off $out && xz $out.debug &&
    objcopy --add-section .gnu_debugdata=$out.debug.xz $out'
built deleted deleted 'compile $out -DDELETE'
built replaced replaced 'compile $out -DREPLACE'
built 'signal handler' signal 'compile $out -DSIGNAL' "$(c_chain '([^;]*(raise|kill)[^;]*;)+[^;]*;')"
built vDSO vdso 'compile $out -DVDSO' "$(c_chain '' '([^;]*(clock_gettime|vdso)[^;]*;)*')"
built 'system calls' kernel 'compile $out -DKERNEL' "$(c_chain '' '(syscall[^;]*;)?')"

judge memfd "$(c_chain)" '^(memfd|[0-9])' python3 -c '
import os
fd = os.memfd_create("calls")
os.write(fd, open("bfd", "rb").read())
os.execve(fd, ["calls"], {})'
mkdir private
judge 'other mount and pid namespaces' "$(c_chain)" '^inside' unshare -rmpf \
    sh -c 'mount -t tmpfs none private && cp bfd private/inside && private/inside'
judge 'processes that live 30 ms' "$(c_chain)" '^bfd' sh -c 'for i in $(seq 20); do ./bfd 0.03; done'

built Rust rust 'rustc -O "$sources/calls.rs" -o $out' \
    "^_start;${libc}main;(std::[^;]*;)+calls::main;calls::outer;(calls::middle;(calls::leaf;)?)?$kernel\$"
export GOCACHE=$INPUTS/go-cache
go_chain="^runtime.goexit[^;]*;runtime.main;main.main;main.outer;(main.middle;(main.leaf;)?)?$kernel\$"
built Go go 'go build -o $out "$sources/calls.go"' "$go_chain"
built 'Go, stripped' go-bare 'go build -ldflags="-s -w" -o $out "$sources/calls.go"' "$go_chain"

# Node.js inlines what it can, and its map has no inlined frames.
js() { echo "[^;]*[*~^]$1 [^;]*;(Builtins_[^;]*;)*"; }
judge Node.js "^_start;.*node::Start.*$(js main)$(js outer)($(js middle)($(js leaf))?)?$kernel\$" '^node' \
    node --perf-basic-prof --interpreted-frames-native-stack --no-turbo-inlining "$sources/calls.js"
rm -f "/tmp/perf-$(jq '.processes[0].pid' Node_js.json).map"
