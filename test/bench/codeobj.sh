# Listing every kernel of a HIP library, against unbundling it and reading each object's notes.

# The bundler reads one bundle from a file of its own, so a library of several is cut up first. That
# is done once, and is not charged to the peer.
cut_bundles() {
    [[ -d $2 ]] && return
    mkdir -p "$2.part"
    llvm-objcopy-19 -O binary --only-section=.hip_fatbin "$1" "$2.part/all"
    python3 - "$2.part" <<'END'
import mmap, os, re, sys
os.chdir(sys.argv[1])
with open("all") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
    starts = [found.start() for found in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", data)]
    for start, end in zip(starts, starts[1:] + [len(data)]):
        open(f"{start}.bundle", "wb").write(data[start:end])
os.remove("all")
END
    mv "$2.part" "$2"
}

unbundle_and_read_notes() {
    local bundle targets outputs
    for bundle in "$1"/*.bundle; do
        mapfile -t targets < <(clang-offload-bundler-19 --list --type=o --input="$bundle" | grep amdgcn)
        outputs=("${targets[@]/#/$1/object-}")
        clang-offload-bundler-19 --unbundle --type=o --input="$bundle" \
            "--targets=$(IFS=,; echo "${targets[*]}")" "${outputs[@]/#/--output=}"
        llvm-readelf-19 --notes "${outputs[@]}"
    done
}

# compare NAME LIBRARY KERNELS RUNS
compare() {
    local listed ours
    listed=$("$NUMATOP" codeobj kernels "$2" --format json | grep -o '"symbol":' | wc -l)
    ((listed == $3)) || { echo "$1: $listed kernels listed, not $3" >&2; return 1; }
    measure "$4" "$NUMATOP codeobj kernels $2"
    ours=$WALL
    row "Peak memory, kernels of $1" MiB "$PEAK_MIB" "the limit" 200 1
    cut_bundles "$2" "$INPUTS/$1.bundles"
    { declare -f unbundle_and_read_notes; echo 'unbundle_and_read_notes "$1"'; } >"$INPUTS/read-notes"
    hyperfine --runs "$4" --style none --export-json "$INPUTS/read-notes.json" \
        "bash -e $INPUTS/read-notes $INPUTS/$1.bundles" 2>/dev/null
    row "List the $3 kernels of $1" s "$ours" "unbundle + llvm-readelf" \
        "$(jq '.results[0].median' "$INPUTS/read-notes.json")" 0.2
}

fetch() {
    [[ -d $INPUTS/$1 ]] || (cd "$INPUTS" && apt-get -qq download "$1" 2>/dev/null &&
        dpkg -x "$1"_*.deb "$1.part" && mv "$1.part" "$1" && rm "$1"_*.deb)
}

for job in "librocrand1 560 10" "librocsparse0 88137 1"; do
    read -r package kernels runs <<<"$job"
    if fetch "$package"; then
        compare "$package" "$(find "$INPUTS/$package" -type f -name '*.so.*')" "$kernels" "$runs"
    else
        skip "List the kernels of $package" "apt-get cannot download it"
    fi
done

if [[ -d $INPUTS/librocrand1 ]]; then
    library=$(find "$INPUTS/librocrand1" -type f -name '*.so.*')
    rm -rf "$INPUTS/rocrand.objects"
    "$NUMATOP" codeobj extract "$library" -o "$INPUTS/rocrand.objects" >/dev/null
    measure 3 "$NUMATOP codeobj disasm $library"
    ours=$WALL
    measure 3 "llvm-objdump-19 -dlC $INPUTS/rocrand.objects/*"
    row "Disassemble librocrand1 with lines" s "$ours" "llvm-objdump -dlC" "$WALL" 0.5

    largest=$(ls -S "$INPUTS"/rocrand.objects/* | sed -n 1p)
    measure 3 "$NUMATOP codeobj extract $library -o \$(mktemp -d -p $INPUTS/rocrand.objects)"
    row "codeobj extract, librocrand1" s "$WALL" "the limit" 2 1
    measure 3 "$NUMATOP codeobj edit $largest --entry-stub --vgprs 64 -o $INPUTS/edited.co"
    row "codeobj edit, every kernel of its largest object" s "$WALL" "the limit" 2 1
fi
