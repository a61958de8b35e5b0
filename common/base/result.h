#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace numatop {

// A failure as the user reads it: the object, the cause and, where there is one, the remedy.
struct Error {
    std::string message;
    int code = 0;  // errno, where a system call was the cause
};

template <typename T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

Failure make_failure(int code, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
Failure fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
    return make_failure(0, format, fmt::make_format_args(arguments...));
}

// Appends ": " and the text of errno.
template <typename... Args>
Failure fail_errno(fmt::format_string<const Args&...> format, const Args&... arguments) {
    return make_failure(errno, format, fmt::make_format_args(arguments...));
}

}  // namespace numatop

// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...)                                                                   \
    ({                                                                             \
        auto try_result = (__VA_ARGS__);                                           \
        if (!try_result) return ::numatop::Failure(std::move(try_result).error()); \
        ::numatop::detail::unwrap(std::move(try_result));                          \
    })

namespace numatop::detail {
template <typename T>
T unwrap(Result<T>&& result) {
    return *std::move(result);
}
inline void unwrap(Status&& /*status*/) {}
}  // namespace numatop::detail
