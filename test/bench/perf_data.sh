# perf.data to ranked, named call chains, beside perf report and samply. The inputs are recorded
# once. With frame pointers: a C++ program with deep stacks that recur, and one whose stacks hardly
# do. With copied stacks: the first, a compiler and Python.
command -v perf >/dev/null || { skip 'perf.data' 'needs perf'; exit; }
cd "$INPUTS"

if [[ ! -x documents ]]; then
    cat >documents.cpp <<'SOURCE'
#include <ctime>
#include <nlohmann/json.hpp>
#include <random>
#include <regex>
std::mt19937 random_bits;
nlohmann::json tree(int depth) {
    if (depth == 0 || random_bits() % 4 == 0) return std::to_string(random_bits());
    nlohmann::json node;
    for (int i = 0; i < 3; ++i) node[std::to_string(random_bits() % 99)] = tree(depth - 1);
    return node;
}
int main(int, char** argv) {
    while (std::clock() < std::atof(argv[1]) * CLOCKS_PER_SEC) {
        const std::string text = nlohmann::json::parse(tree(4).dump()).flatten().dump();
        std::regex_search(text, std::regex("9[0-4]{3}(12|34)+7"));
    }
}
SOURCE
    "${CXX:-g++}" -O1 -fno-inline -fno-omit-frame-pointer -o documents documents.cpp
fi

if [[ ! -x walks ]]; then
    cat >walks.cpp <<'SOURCE'
#include <array>
#include <cstdlib>
#include <ctime>
#include <utility>
extern const std::array<void (*)(int), 500> steps;
unsigned long state = 1;
template <int N> void step(int depth) {
    state = state * 6364136223846793005 + N;
    if (depth > 0) steps[(N * 7 + (state >> 62)) % steps.size()](depth - 1);
    for (volatile int i = 0; i < (depth > 0 ? 1 : 300);) i = i + 1;
}
const std::array<void (*)(int), 500> steps = []<int... N>(std::integer_sequence<int, N...>) {
    return std::array{&step<N>...};
}(std::make_integer_sequence<int, 500>());
int main(int, char** argv) {
    while (std::clock() < std::atof(argv[1]) * CLOCKS_PER_SEC) {
        for (int i = 0; i < 1000; ++i) steps[0](4 + i % 12);
    }
}
SOURCE
    "${CXX:-g++}" -std=c++20 -O1 -fno-omit-frame-pointer -o walks walks.cpp
fi

# record NAME OPTIONS COMMAND
record() {
    [[ -s $1.data ]] || perf record -q -N -e cpu-clock $2 -o "$1.data" -- bash -c "$3" >/dev/null
}
record small '-F 1000 -g' './documents 1'
record frame-pointers '-F 50000 -g' './documents 20'
record many-stacks '-F 50000 -g' './walks 20'
record dwarf '-F 5000 --call-graph dwarf -m 16M' "./documents 4; ${CXX:-g++} -fsyntax-only documents.cpp
    python3 -c 'import json; [json.loads(json.dumps(list(map(str, range(999))))) for _ in range(9999)]'"

for name in small frame-pointers many-stacks dwarf; do
    samples=$("$NUMATOP" report -i "$name.data" --format json --top 1 | jq .samples)
    job="perf.data, $name, $samples samples"
    measure 3 "$NUMATOP report -i $name.data --format folded"
    ours=$WALL ours_mib=$PEAK_MIB
    measure 1 "perf report -i $name.data --stdio --no-inline --no-children -g folded"
    row "$job" s "$ours" 'perf report' "$WALL" 0.1
    row "$job" MiB "$ours_mib" 'perf report' "$PEAK_MIB" 0.25
    if command -v samply >/dev/null; then
        measure 1 "samply import --save-only --unstable-presymbolicate -o samply.json.gz $name.data"
        row "$job" s "$ours" 'samply import' "$WALL" 0.5
    else
        skip "$job" 'needs samply'
    fi
done
