#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "sym/location.h"

namespace numatop::sym {

// The functions of /proc/kallsyms. It states no sizes, so each reaches to the next symbol.
class KernelSymbols {
public:
    static Result<KernelSymbols> read(const std::string& path);

    // Takes whole lines from the front of `text`, and says how many bytes they were.
    size_t add_lines(std::string_view text);
    void finish();

    std::optional<Symbol> find(VirtualAddress address) const;
    // Only a function of this module, or of the kernel itself for an empty name. What lies beside
    // a module differs from boot to boot.
    std::optional<Symbol> find_in(std::string_view module, VirtualAddress address) const;
    // Only the kernel's own functions, and those that it has generated.
    std::optional<Symbol> find_outside_modules(VirtualAddress address) const;
    std::optional<VirtualAddress> address_of(std::string_view name) const;

    KernelSymbols within(AddressRange range) const;

    // True where kptr_restrict has turned every address into 0.
    bool empty() const { return rows_.empty(); }

private:
    struct Row {
        VirtualAddress start;
        uint32_t name;
        uint8_t rank;    // higher wins among aliases; 0 only ends the function before it
        uint16_t owner;  // in owners_
    };

    void add_line(std::string_view line);

    std::vector<Row> rows_;
    std::string names_;
    std::vector<std::string> owners_{""};  // "[xfs]", anew for each run of its lines
};

}  // namespace numatop::sym
