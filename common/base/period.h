#pragma once

#include "common/base/ids.h"

namespace numatop {

// A stretch of a run, on its clock: since 1970 where the input has dates. Half-open.
struct Period {
    Time start{}, end{};

    Time length() const { return end - start; }
    Time middle() const { return start + length() / 2; }
    bool contains(Time time) const { return start <= time && time < end; }
    bool operator==(const Period&) const = default;
};

}  // namespace numatop
