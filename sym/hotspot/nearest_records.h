#pragma once

#include <vector>

#include "common/base/byte_cursor.h"

namespace numatop::sym::hotspot {

// A PcDesc: which methods, inlined into each other, a point in compiled code belongs to.
struct Record {
    uint32_t offset = 0;  // in the code: of a poll or a load that may trap, or just after a call
    uint32_t scope = 0;   // 0 is none
    bool reexecutes = false;
};

// Without a flag, HotSpot has records only where a thread may stop. The compiler also moves blocks
// about, so a record that is near by address may be of anything. This has, for every instruction,
// the last record that the thread can have passed, and the first that it can come to.
class NearestRecords {
public:
    struct Scopes {
        uint32_t before = 0, after = 0;  // 0 where the method's entry or its exit is nearer
        bool operator==(const Scopes&) const = default;
    };

    // `records` are in the order of their offsets.
    NearestRecords(Bytes code, std::span<const Record> records);

    Scopes around(uint32_t offset) const;
    size_t memory_bytes() const { return runs_.size() * sizeof(Run); }

private:
    struct Run {
        uint32_t start = 0;
        Scopes scopes;
    };
    std::vector<Run> runs_;
};

}  // namespace numatop::sym::hotspot
