#include "sym/hotspot/methods.h"

#include <algorithm>

#include "sym/hotspot/compressed.h"

namespace numatop::sym::hotspot {
namespace {

constexpr size_t kMaxMethodsBytes = 8 << 20;
constexpr uint64_t kMaxLineTableBytes = 128 << 10, kUsualSymbolBytes = 128;
// An agent that redefines a class frees its methods without unloading it.
constexpr Time kMethodTrustedFor = std::chrono::seconds(1);

}  // namespace

std::vector<LineStart> decode_line_table(Bytes table, uint8_t excluded_bytes) {
    constexpr uint8_t kEscape = 0xff;
    std::vector<LineStart> lines;
    ByteCursor in(table);
    LineStart start;
    while (const auto step = in.read<uint8_t>()) {
        start.bytecode_index += step == kEscape ? read_signed5(in, excluded_bytes) : step >> 3;
        start.line += step == kEscape ? read_signed5(in, excluded_bytes) : step & 7;
        lines.push_back(start);
    }
    if (!in.ok()) return {};
    std::ranges::stable_sort(lines, {}, &LineStart::bytecode_index);
    return lines;
}

Location Method::at(uint64_t bytecode_index) const {
    if (bytecode_index >= bytecodes.size()) return function;
    const auto next =
        std::ranges::upper_bound(lines, bytecode_index, {}, &LineStart::bytecode_index);
    return NameTable::at_line(function, next == lines.begin() ? 0 : next[-1].line);
}

std::string Methods::symbol_at(VirtualAddress address) {
    const uint32_t body = layout_.pool.symbol_body;
    Object symbol{memory_.some_bytes(address, body + kUsualSymbolBytes)};
    const uint64_t size = body + symbol.get<uint16_t>(layout_.pool.symbol_length);
    if (size > symbol.bytes.size()) symbol.bytes = memory_.some_bytes(address, size);
    if (size > symbol.bytes.size()) return {};
    return std::string(text_of(symbol.bytes).substr(body, size - body));
}

std::optional<Method> Methods::read(VirtualAddress address) {
    const auto& fields = layout_.method;
    const auto header_address = memory_.get(address + fields.const_method);
    const auto header = memory_.object(header_address, fields.size);
    if (!header) return std::nullopt;
    const auto pool_address = header->get<VirtualAddress>(fields.pool);
    const auto pool = memory_.object(pool_address, layout_.pool.size);
    if (!pool) return std::nullopt;
    const auto constant = [&](uint16_t index) {
        if (index == 0 || index >= pool->get<int32_t>(layout_.pool.length)) return std::string();
        return symbol_at(memory_.get(pool_address + layout_.pool.size + 8 * index));
    };
    const auto holder = pool->get<VirtualAddress>(layout_.pool.holder);
    const auto function =
        names_.of_method({.holder = symbol_at(memory_.get(holder + layout_.pool.class_name)),
                          .name = constant(header->get<uint16_t>(fields.name)),
                          .signature = constant(header->get<uint16_t>(fields.signature)),
                          .source_file = constant(pool->get<uint16_t>(layout_.pool.source_file))});
    if (!function) return std::nullopt;

    // The bytecodes follow the header, and the lines follow them.
    const VirtualAddress code = header_address + fields.size;
    Method method{*function, {code, code + header->get<uint16_t>(fields.code_size)}};
    const VirtualAddress end = header_address + uint64_t{8} * header->get<uint32_t>(fields.words);
    if (end < method.bytecodes.end) return std::nullopt;
    if ((header->get<uint16_t>(fields.flags) & fields.has_lines_flag) != 0) {
        const uint64_t size = std::min(end - method.bytecodes.end, kMaxLineTableBytes);
        method.lines = decode_line_table(memory_.some_bytes(method.bytecodes.end, size),
                                         layout_.excluded_bytes());
    }
    return method;
}

const Methods::Known* Methods::latest(VirtualAddress address, Time time) {
    const auto it = known_.find(address);
    const Known* old = it != known_.end() ? &it->second : nullptr;
    const bool is_quiet = old != nullptr && old->unloaded == unloading_.count();
    if (is_quiet && (time <= old->read_at + kMethodTrustedFor || memory_.is_gone())) return old;
    const uint32_t unloaded = unloading_.count();
    auto method = read(address);
    if (!method) return is_quiet && memory_.is_gone() ? old : nullptr;
    unloading_.look();
    if (unloading_.count() != unloaded) return nullptr;
    Known known{*std::move(method), unloading_.quiet_since(), monotonic_now(), unloaded};
    if (old != nullptr && old->method.function != known.method.function) {
        known.since = known.read_at;
    } else if (old != nullptr && unloaded - old->unloaded < 2) {
        known.since = old->since;  // to leave and come back takes two
    }
    bytes_ += known.bytes() - (old != nullptr ? old->bytes() : 0);
    if (bytes_ > kMaxMethodsBytes) {
        known_.clear();
        bytes_ = known.bytes();
    }
    return &known_.insert_or_assign(address, std::move(known)).first->second;
}

const Method* Methods::find(VirtualAddress address, Time time) {
    const Known* known = latest(address, time);
    return known != nullptr && time >= known->since ? &known->method : nullptr;
}

const Method* Methods::find_present(VirtualAddress address) {
    const Known* known = latest(address, monotonic_now());
    return known != nullptr ? &known->method : nullptr;
}

}  // namespace numatop::sym::hotspot
