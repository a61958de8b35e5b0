#pragma once

#include <absl/container/flat_hash_map.h>

#include "sym/hotspot/names.h"
#include "sym/hotspot/unloading.h"

namespace numatop::sym::hotspot {

struct LineStart {
    uint16_t bytecode_index = 0, line = 0;
    bool operator==(const LineStart&) const = default;
};

// In the order of their bytecodes. Empty where the table is broken.
std::vector<LineStart> decode_line_table(Bytes table, uint8_t excluded_bytes);

struct Method {
    Location function;
    AddressRange bytecodes;  // empty for a native method
    std::vector<LineStart> lines;

    Location at(uint64_t bytecode_index) const;
};

// The JVM's Method objects, by address. A class may be unloaded, and another take its place.
class Methods {
public:
    Methods(Memory& memory, const Layout& layout, Unloading& unloading, JavaNames& names)
        : memory_(memory), layout_(layout), unloading_(unloading), names_(names) {}

    // The one that was there at `time`, or null. It lasts until the next call.
    const Method* find(VirtualAddress address, Time time);
    // The one that was there at the last look at the unloading.
    const Method* find_present(VirtualAddress address);

private:
    struct Known {
        Method method;
        Time since{}, read_at{};
        uint32_t unloaded = 0;  // classes by then

        size_t bytes() const { return sizeof(Known) + method.lines.size() * sizeof(LineStart); }
    };

    const Known* latest(VirtualAddress address, Time time);
    std::optional<Method> read(VirtualAddress address);
    std::string symbol_at(VirtualAddress address);

    Memory& memory_;
    const Layout& layout_;
    Unloading& unloading_;
    JavaNames& names_;
    absl::flat_hash_map<VirtualAddress, Known> known_;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::hotspot
