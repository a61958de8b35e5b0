#include "ui/curses/keys.h"

#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

struct WindowKey {
    char letter;
    Window window;
    std::string_view label, help;
};

constexpr WindowKey kWindowKeys[] = {
    {'W', Window::findings, "Findings", "What is wrong, and what to try"},
    {'N', Window::nodes, "Nodes", "Nodes; Enter for one in detail"},
    {'G', Window::cgroups, "Cgroups", "Cgroups and containers; Enter for their processes"},
    {'S', Window::shared, "Shared", "Shared memory and files, summed over processes"},
    {'I', Window::per_instruction, "RPI", "Processes, with accesses per 1,000 instructions"},
    {'J', Window::devices, "Devices", "Network cards, drives and other PCI devices, by node"},
    {'U', Window::gpus, "GPUs", "GPUs; Enter for processes, code objects and kernels"},
    {'Y', Window::status, "Source", "The source, its quality, and why anything is missing"},
    {'L', Window::regions, "Areas", "Memory areas, with who placed them and who pays"},
    {'#', Window::objects, "Objects",
     "Arrays and other data by name, with who placed them and who pays"},
    {'Z', Window::fields, "Fields", "Types and fields; Enter for a type's layout by cache line"},
    {'C', Window::chains, "Chains", "Call chains; Enter for one chain's frames"},
    {'F', Window::functions, "Functions", "Functions"},
    {'T', Window::tree, "Tree", "The call tree, or a function's callers and callees"},
    {'A', Window::listing, "Annotate", "A function's instructions and source, with their samples"},
    {'M', Window::matrix, "Matrix", "The matrix of CPU node by memory node"},
    {'D', Window::memory_nodes, "By node", "Accesses and resident memory, by the page's node"},
    {'E', Window::first_touch, "1st touch", "The chains that first touched the pages"},
    {'V', Window::levels, "Levels", "Loads and latency, by cache level"},
    {'O', Window::cache, "LLC", "Last-level cache occupancy (resctrl)"},
    {'P', Window::bandwidth, "Bandwidth", "Memory bandwidth (resctrl)"},
    {'K', Window::code_objects, "Kernels", "GPU code objects; Enter for their kernels"},
    {'X', Window::stalls, "Stalls", "GPU stall reasons"},
};

constexpr std::pair<std::string_view, std::string_view> kOtherKeys[] = {
    {"Enter", "Open the selected row"},
    {"B Esc", "Back;  H goes home"},
    {"Up Down", "Select; also PgUp, PgDn, Home and End"},
    {"Right Left", "Show the columns that do not fit"},
    {"Tab", "All about the selected row, on the whole screen"},
    {"< >", "Sort by another column;  - reverses;  0 ranks as at first"},
    {"1-6", "Sort processes by RMA, LMA, RMA/LMA, CPI, CPU%, remote wait"},
    {"1-5", "Rank code by remote, local, cycles, instructions, all samples"},
    {"6 7", "Rank code by remote wait, or by local samples"},
    {"/", "Filter by name or id; Esc clears it"},
    {".", "Show or hide the memory areas that have no samples"},
    {"Space", "Pause;  R refreshes now, and leaves the past"},
    {"[ ] { } ( )", "Move in time by 1 or 10 intervals, or by a tenth of the run"},
    {"! @", "Go to the next finding, or to a time"},
    {"= *", "Sum the run, or from the interval marked with * to this one"},
    {"+", "Group processes by program, or stop doing so"},
    {"Q", "Quit"},
};

constexpr std::pair<std::string_view, std::string_view> kHeadings[] = {
    {"REMOTE%", "Of what went to memory, the share that was on another node"},
    {"ERR", "Its 95% error from sampling, in points"},
    {"WAIT%", "Share of the row's CPU time spent waiting for memory; W.ERR is its error"},
    {"REM.WAIT", "Time waited for remote memory; it ranks lists (with one node, WAIT)"},
    {"REM.TIME", "CPU time on remote memory (or REM.LOADS, REM.OPS), waiting or not"},
    {"COVER%", "Samples that could be judged: local, remote or cached"},
    {"MEMORY%", "Samples that went to memory, local or remote, and not to a cache"},
    {"CPU%", "Of all CPUs for a process, its own for a node, one for a thread"},
    {"RUNS.ON", "CPU time by node;  MEMORY.ON is accesses by the page's node"},
    {"pages on", "A node for each 64th of an area: * is several, . is none"},
    {"the strip", "Remote wait over time; below it ! is a finding, ^ or = is on screen"},
    {"- ~", "Not measured; estimated"},
};

// Without GPUs, their windows take no room.
bool is_offered(Window window, const Snapshot* snapshot) {
    switch (window) {
    case Window::gpus:
    case Window::code_objects: return snapshot != nullptr && !snapshot->machine.gpus.empty();
    case Window::stalls: return snapshot != nullptr && !snapshot->stall_reasons.empty();
    default: return true;
    }
}

bool is_suggested(Window window, const Snapshot& snapshot) {
    const bool is_gpu = snapshot.measurement.source == Source::gpu;
    switch (window) {
    case Window::levels: return snapshot.measurement.has_latency;
    case Window::per_instruction: return snapshot.measurement.counts(Event::remote_dram);
    case Window::matrix: return snapshot.has_remote() && !is_gpu;
    case Window::first_touch: return snapshot.measurement.has_first_touch;
    case Window::objects:
    case Window::fields:
    case Window::regions: return !is_gpu;
    case Window::devices: return !snapshot.machine.devices.empty();
    default: return is_offered(window, &snapshot);
    }
}

// Letters of kWindowKeys, "1" for the rankings and "/", most useful first.
std::string_view suggested_keys(Window window) {
    switch (window) {
    case Window::processes:
    case Window::per_instruction: return "WUL#CN/FGSMIY";
    case Window::process:
    case Window::threads: return "L#CFWZMXKTDEVO/";
    case Window::regions:
    case Window::region: return "#CFZEDMV/";
    case Window::objects: return "CFZELDMV/";
    case Window::chains:
    case Window::functions:
    case Window::tree: return "A1XCFT/";
    case Window::listing: return "1XCT/";
    case Window::chain:
    case Window::first_touch: return "ATC/";
    case Window::nodes:
    case Window::node: return "UMJNW";
    case Window::cache: return "P";
    default: return "WLCFN/";
    }
}

void add_section(std::vector<Line>& page, std::string_view title) {
    if (!page.empty()) page.emplace_back();
    page.emplace_back(title, Tone::strong);
}

void add_entry(std::vector<Line>& page, std::string_view key, std::string_view help) {
    page.push_back(Line(" ").add(key, Tone::label).pad_to(13).add(help));
}

}  // namespace

std::optional<Window> window_of_key(char letter) {
    const auto* it = std::ranges::find(kWindowKeys, letter, &WindowKey::letter);
    return it == std::end(kWindowKeys) ? std::nullopt : std::optional(it->window);
}

bool ranks_code(Window window) {
    return window == Window::chains || window == Window::functions || window == Window::tree ||
           window == Window::listing;
}

std::vector<Line> help_page(const Snapshot* snapshot) {
    std::vector<Line> page;
    for (const bool of_process : {true, false}) {
        add_section(page, of_process
                              ? "Help: windows on the selected process, thread, area or function"
                              : "Windows on the machine");
        for (const WindowKey& key : kWindowKeys) {
            const WindowKind& kind = kind_of(key.window);
            if ((((kind.needs | kind.accepts) & kProcess) != 0) == of_process &&
                is_offered(key.window, snapshot)) {
                add_entry(page, {&key.letter, 1}, key.help);
            }
        }
    }
    add_section(page, "Other keys");
    for (const auto& [key, help] : kOtherKeys) add_entry(page, key, help);
    add_section(page, "Figures");
    for (const auto& [heading, help] : kHeadings) add_entry(page, heading, help);
    return page;
}

Line hint(std::string_view key, std::string_view label) {
    return Line(key, Tone::key).add(" ").add(label).add("  ");
}

Line key_bar(const Browser& browser, bool can_step, size_t width) {
    const Window current = browser.visit().place.window;
    const Snapshot* snapshot = browser.snapshot();
    std::vector<Line> hints;
    if (browser.table().opens && !browser.rows().empty()) hints.push_back(hint("Enter", "Open"));
    if (!browser.is_home()) hints.push_back(hint("B", "Back"));
    if (can_step) hints.push_back(hint("[]!=", "Time"));
    const Subject subject = browser.subject();
    for (const char letter : snapshot != nullptr ? suggested_keys(current) : "") {
        const auto* key = std::ranges::find(kWindowKeys, letter, &WindowKey::letter);
        if (letter == '/') {
            hints.push_back(hint("/", "Filter"));
        } else if (letter == '1') {
            if (snapshot->has_remote()) hints.push_back(hint("1-5", "Rank"));
        } else if (key->window != current && is_suggested(key->window, *snapshot) &&
                   place_for(key->window, subject)) {
            hints.push_back(hint({&key->letter, 1}, key->label));
        }
    }
    const Line last = hint("?", "Help").add("Q", Tone::key).add(" Quit");
    Line bar;
    for (const Line& next : hints) {
        if (bar.width() + next.width() + last.width() <= width) bar.add(next);
    }
    return bar.add(last);
}

}  // namespace numatop::ui
