#pragma once

#include <new>
#include <system_error>

namespace numatop {

// What to tell the user of an exception that ends the work. It needs no memory.
inline const char* explain(const std::exception& exception) {
    if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
        return "out of memory; raise the limit (ulimit -v, or memory.max)";
    }
    const auto* failure = dynamic_cast<const std::system_error*>(&exception);
    if (failure != nullptr && failure->code() == std::errc::resource_unavailable_try_again) {
        return "cannot start a thread; raise the limit on memory (ulimit -v) or on tasks "
               "(ulimit -u, or pids.max)";
    }
    return exception.what();
}

}  // namespace numatop
