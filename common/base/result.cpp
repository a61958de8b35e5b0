#include "common/base/result.h"

#include <system_error>

namespace numatop {

Failure make_failure(int code, fmt::string_view format, fmt::format_args arguments) {
    std::string message = fmt::vformat(format, arguments);
    if (code != 0) message += ": " + std::generic_category().message(code);
    return Failure(Error{std::move(message), code});
}

}  // namespace numatop
