#include "sym/types/function_facts.h"

#include <dwarf.h>

#include "sym/types/limits.h"
#include "sym/types/progression.h"

namespace numatop::sym::types {
namespace {

using dwarf::Storage;

// Says whether the storage can be found from the registers.
bool resolve_frame_base(Storage& storage, std::span<const Storage> frame_base) {
    if (storage.base == Storage::Base::frame_base) {
        if (frame_base.size() != 1 || frame_base[0].holds == Storage::Holds::address_of_address) {
            return false;
        }
        storage.base = frame_base[0].base;
        storage.reg = frame_base[0].reg;
        storage.offset = wrapping_sum(storage.offset, frame_base[0].offset);
    }
    return storage.base == Storage::Base::reg || storage.base == Storage::Base::call_frame;
}

}  // namespace

FunctionFacts::FunctionFacts(dwarf::DebugInfo& info, const EntryPlace& function,
                             Register stack_pointer) {
    struct Scope {
        size_t depth = 0;
        EntryPlace function;
        std::vector<dwarf::CodeRange> code;
    };
    const dwarf::Unit& unit = *function.unit;
    const dwarf::DataEntry top = read_entry(function);
    unit.read_ranges(top, code);
    const auto frame_base = storage_of(top.frame_base.block(), unit);
    const uint64_t list_base = read_entry(function.root()).loclists_base.number;
    std::vector<Scope> scopes{{0, function, code}};

    size_t rows = 0;
    const auto add = [&](dwarf::CodeRange range, Bytes expression) {
        if (++rows > kMaxVariableRows) return;
        for (Storage storage : storage_of(expression, unit)) {
            const bool is_local =
                storage.base != Storage::Base::reg || storage.reg == stack_pointer;
            if (!resolve_frame_base(storage, frame_base)) continue;
            const Row row{range, storage, static_cast<uint32_t>(variables.size() - 1)};
            if (storage.holds != Storage::Holds::value) in_memory.push_back(row);
            if (!is_local && storage.holds != Storage::Holds::address_of_address) {
                in_register[storage.reg].push_back(row);
            }
        }
    };
    for (dwarf::EntryWalk walk(function); walk.next() && rows <= kMaxVariableRows;) {
        if (walk.depth() == 0) continue;
        while (scopes.back().depth >= walk.depth()) scopes.pop_back();
        switch (walk.tag()) {
        case DW_TAG_inlined_subroutine:
        case DW_TAG_lexical_block:
            scopes.push_back({walk.depth(), walk.tag() == DW_TAG_lexical_block
                                                ? scopes.back().function
                                                : walk.place()});
            unit.read_ranges(walk.read(), scopes.back().code);
            continue;
        case DW_TAG_variable:
        case DW_TAG_formal_parameter: {
            const dwarf::Value location = walk.read().location;
            if (!location) break;
            variables.push_back(
                {walk.place(), scopes.back().function, static_cast<uint32_t>(walk.depth())});
            for (const auto& [range, expression] : unit.location_list(location, list_base)) {
                add(range, expression);
            }
            if (location.block().empty()) break;
            for (const dwarf::CodeRange range : scopes.back().code) add(range, location.block());
            break;
        }
        case DW_TAG_call_site:
        case DW_TAG_GNU_call_site: {
            const dwarf::DataEntry call = walk.read();
            if (const auto after = unit.address(call.return_pc ? call.return_pc : call.low_pc)) {
                callees.emplace(*after, info.follow(walk.place(), call.origin));
            }
            break;
        }
        default: break;
        }
        walk.skip_children();
    }
}

size_t FunctionFacts::memory_bytes() const {
    size_t rows = in_memory.capacity();
    for (const std::vector<Row>& some : in_register) rows += some.capacity();
    return rows * sizeof(Row) + variables.capacity() * sizeof(Variable) +
           callees.capacity() * sizeof(decltype(callees)::value_type);
}

}  // namespace numatop::sym::types
