#pragma once

#include "sym/hotspot/code_cache.h"
#include "sym/hotspot/methods.h"

namespace numatop::sym::hotspot {

// Names the methods that are active at a point of a compiled one. Each function appends them,
// innermost first, or else appends nothing and is false.
class Inlining {
public:
    Inlining(Memory& memory, const Layout& layout, Unloading& unloading, CodeCache& code_cache,
             Methods& methods)
        : memory_(memory),
          layout_(layout),
          unloading_(unloading),
          code_cache_(code_cache),
          methods_(methods) {}

    bool add_recorded(Blob& blob, const Record& record, std::vector<Location>& frames);

    // For an instruction without a record: the methods that the records on both sides agree on.
    bool add_between_records(Blob& blob, VirtualAddress pc, std::vector<Location>& frames);

private:
    // Outermost first, and empty where it cannot be read. It lasts until the next call.
    const std::vector<Scope>& chain_of(Blob& blob, uint32_t scope);
    std::vector<Scope> read_chain(const Blob& blob, uint32_t scope);

    Memory& memory_;
    const Layout& layout_;
    Unloading& unloading_;
    CodeCache& code_cache_;
    Methods& methods_;
};

}  // namespace numatop::sym::hotspot
