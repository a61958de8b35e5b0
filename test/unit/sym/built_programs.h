#pragma once

#include <gmock/gmock.h>

#include "common/base/text.h"
#include "sym/address_space.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::sym {

// A test that builds its own programs in a scratch folder.
class BuildsPrograms : public testing::Test {
protected:
    // Runs in the scratch folder, must succeed, and yields the output.
    std::string shell(const std::string& commands) const {
        const test::Ran ran = test::run("set -e; cd " + scratch.path() + "; " + commands);
        EXPECT_EQ(ran.status, 0) << commands << "\n" << ran.err;
        return ran.out;
    }

    // As nm has it.
    LinkAddress address_in(const std::string& file, const std::string& symbol) const {
        const auto address =
            parse_hex(shell(fmt::format("nm {} | sed -n 's/ . {}$//p'", file, symbol)));
        EXPECT_TRUE(address) << symbol << " in " << file;
        return LinkAddress{address.value_or(0)};
    }

    test::Scratch scratch;
};

inline std::string name_of(const std::optional<Symbol>& symbol) {
    return symbol ? symbol->name : "";
}

inline std::string name_of(Location location) {
    return location.module ? name_of(location.module->function_at(location.offset)) : "";
}

inline AddressSpace space_of(ModuleStore& store, pid_t pid) {
    AddressSpace space(store, ProcessId{pid});
    const auto mappings = os::read_memory_maps({}, ProcessId{pid});
    for (const os::MemoryMapping& mapping : mappings.value()) space.map(mapping);
    return space;
}

}  // namespace numatop::sym
