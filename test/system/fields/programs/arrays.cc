// As arrays.c, with std::vector and new.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

constexpr uint64_t kCells = 1 << 21, kNodes = 1 << 17;
constexpr int kSteps = 4000;

struct Node {
    Node* next;
    char payload[56];
};

std::vector<uint64_t> grid;
struct Mesh {
    int generation;
    std::vector<uint64_t> cells;
} mesh;
uint64_t* weights;
uint64_t at;

double cpu_seconds() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

[[gnu::noipa]] void visit(const uint64_t* array, int steps) {
    uint64_t next = at;
    while (steps-- > 0) next = (next * 1664525 + array[next] + 1) % kCells;
    at = next;
}

[[gnu::noipa]] Node* make_ring() {
    static Node* nodes[kNodes];
    for (Node*& node : nodes) node = new Node;
    for (uint64_t i = 0; i < kNodes; ++i) nodes[i]->next = nodes[(i * 1664525 + 1) % kNodes];
    return nodes[0];
}

[[gnu::noipa]] Node* follow(Node* node, int steps) {
    while (steps-- > 0) node = node->next;
    return node;
}

int main(int argc, char** argv) {
    grid.resize(kCells);             // grid
    mesh.cells.assign(kCells, 4);    // mesh.cells
    weights = new uint64_t[kCells];  // weights
    for (uint64_t i = 0; i < kCells; ++i) weights[i] = 4 * i;
    Node* node = make_ring();
    std::puts("ready");
    std::fflush(stdout);

    double spent[4] = {};
    for (const double end = cpu_seconds() + std::atof(argv[argc - 1]); cpu_seconds() < end;) {
        double times[5] = {cpu_seconds()};
        visit(grid.data(), 4 * kSteps);
        times[1] = cpu_seconds();
        visit(mesh.cells.data(), 2 * kSteps);
        times[2] = cpu_seconds();
        visit(weights, kSteps);
        times[3] = cpu_seconds();
        node = follow(node, 3 * kSteps);
        times[4] = cpu_seconds();
        // A lap that took this long was stopped with its virtual machine, and not at work.
        if (times[4] - times[0] > 0.04) continue;
        for (int i = 0; i < 4; ++i) spent[i] += times[i + 1] - times[i];
    }
    std::printf("%f %f %f %f\n", spent[0], spent[1], spent[2], spent[3]);
}
