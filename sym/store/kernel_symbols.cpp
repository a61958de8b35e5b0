#include "sym/store/kernel_symbols.h"

#include <algorithm>
#include <charconv>

#include "common/base/files.h"
#include "sym/demangle.h"

namespace numatop::sym {
namespace {

constexpr size_t kMaxKernelNameBytes = size_t{256} << 20;
// Beyond this, a symbol is followed by a gap: the end of a module, or of a BPF program.
constexpr uint64_t kMaxKernelFunctionBytes = 256 << 10;

uint8_t kernel_rank_of(char type, std::string_view name) {
    if (type != 't' && type != 'T' && type != 'w' && type != 'W') return 0;
    if (name == "_etext" || name == "_einittext") return 0;
    // The linker's marks share an address with the first function of their section.
    if (name == "_text" || name == "_stext" || name.ends_with("_text_start") ||
        name.ends_with("_text_end")) {
        return 1;
    }
    return type == 'T' ? 4 : type == 't' ? 2 : 3;
}

}  // namespace

Result<KernelSymbols> KernelSymbols::read(const std::string& path) {
    const UniqueFd file = TRY(open_for_reading(path));
    KernelSymbols symbols;
    // About what a distribution's kernel has.
    symbols.rows_.reserve(96 << 10);
    symbols.names_.reserve(2 << 20);
    std::string block(64 << 10, '\0');
    for (size_t kept = 0;;) {
        const auto space = std::as_writable_bytes(std::span(block).subspan(kept));
        const size_t got = TRY(read_up_to(file.get(), space));
        if (got == 0) break;
        const size_t taken = symbols.add_lines({block.data(), kept + got});
        kept += got - taken;
        std::memmove(block.data(), block.data() + taken, kept);
    }
    symbols.finish();
    return symbols;
}

size_t KernelSymbols::add_lines(std::string_view text) {
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1) {
        add_line(text.substr(start, end - start));
    }
    return start;
}

// "ffffffffc0a01000 t xfs_read\t[xfs]"
void KernelSymbols::add_line(std::string_view line) {
    const std::string_view digits = line.substr(0, line.find(' '));
    line.remove_prefix(digits.size());
    if (line.size() < 4 || names_.size() > kMaxKernelNameBytes) return;
    const std::string_view name = line.substr(3, line.find('\t', 3) - 3);
    // The padding before each function never runs, and arm64's marks are no functions.
    if (name.starts_with("__pfx_") || name.starts_with('$') || name.starts_with(".L")) return;
    uint64_t address = 0;
    std::from_chars(digits.begin(), digits.end(), address, 16);
    if (address == 0) return;
    const uint8_t rank = kernel_rank_of(line[1], name);
    if (rank == 0 && !rows_.empty() && rows_.back().rank == 0) return;
    const std::string_view owner = line.substr(std::min(line.size(), 3 + name.size() + 1));
    if (owner != owners_.back()) {
        if (owners_.size() > UINT16_MAX) return;
        owners_.emplace_back(owner);
    }
    rows_.push_back({VirtualAddress{address}, static_cast<uint32_t>(names_.size()), rank,
                     static_cast<uint16_t>(owners_.size() - 1)});
    if (rank != 0) names_ += name;
    names_ += '\0';
}

void KernelSymbols::finish() {
    // Only the symbols of modules are out of order.
    const auto by_address = [](const Row& a, const Row& b) { return a.start < b.start; };
    const auto unsorted = std::ranges::is_sorted_until(rows_, by_address);
    std::stable_sort(unsorted, rows_.end(), by_address);
    std::inplace_merge(rows_.begin(), unsorted, rows_.end(), by_address);
}

std::optional<Symbol> KernelSymbols::find(VirtualAddress address) const {
    const auto next = std::ranges::upper_bound(rows_, address, {}, &Row::start);
    if (next == rows_.begin()) return std::nullopt;
    const auto aliases = std::ranges::equal_range(rows_, std::prev(next)->start, {}, &Row::start);
    const Row& row = *std::ranges::max_element(aliases, {}, &Row::rank);
    const uint64_t size = std::min(next == rows_.end() ? UINT64_MAX : next->start - row.start,
                                   kMaxKernelFunctionBytes);
    if (row.rank == 0 || address - row.start >= size) return std::nullopt;
    return Symbol{demangle(names_.c_str() + row.name), LinkAddress{raw(row.start)}, size};
}

std::optional<Symbol> KernelSymbols::find_in(std::string_view module,
                                             VirtualAddress address) const {
    constexpr uint64_t kPageBytes = 4096;
    const std::string owner = module.empty() ? "" : "[" + std::string(module) + "]";
    const auto next = std::ranges::upper_bound(rows_, address, {}, &Row::start);
    if (next == rows_.begin() || owners_[std::prev(next)->owner] != owner) return std::nullopt;
    // A module's last function is sure to own only the rest of its page.
    const bool is_last = next == rows_.end() || owners_[next->owner] != owner;
    if (is_last && raw(address) / kPageBytes != raw(std::prev(next)->start) / kPageBytes) {
        return std::nullopt;
    }
    return find(address);
}

std::optional<Symbol> KernelSymbols::find_outside_modules(VirtualAddress address) const {
    const auto next = std::ranges::upper_bound(rows_, address, {}, &Row::start);
    if (next == rows_.begin()) return std::nullopt;
    const std::string& owner = owners_[std::prev(next)->owner];
    const bool is_own = owner.empty() || owner == "[bpf]" || owner.starts_with("[__builtin__");
    return is_own ? find(address) : std::nullopt;
}

KernelSymbols KernelSymbols::within(AddressRange range) const {
    KernelSymbols part;
    for (auto row = std::ranges::lower_bound(rows_, range.start, {}, &Row::start);
         row != rows_.end() && row->start < range.end; ++row) {
        part.rows_.push_back({row->start, static_cast<uint32_t>(part.names_.size()), row->rank, 0});
        (part.names_ += names_.c_str() + row->name) += '\0';
    }
    return part;
}

std::optional<VirtualAddress> KernelSymbols::address_of(std::string_view name) const {
    const auto it = std::ranges::find_if(
        rows_, [&](const Row& row) { return row.rank != 0 && names_.c_str() + row.name == name; });
    return it == rows_.end() ? std::nullopt : std::optional(it->start);
}

}  // namespace numatop::sym
