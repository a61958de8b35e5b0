#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace numatop::sym {

struct TypeLayout {
    struct Member {
        std::string name, type;
        uint64_t offset = 0, size = 0;
        bool operator==(const Member&) const = default;
    };
    std::string name;  // "struct dictEntry", "double"
    uint64_t size = 0;
    std::vector<Member> members;  // by offset, with those of base classes; none in a scalar
    bool operator==(const TypeLayout&) const = default;
};

}  // namespace numatop::sym
