#include "ui/views/origin.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

namespace numatop::ui {

std::optional<std::tm> local_date(std::optional<Time> since_1970) {
    if (!since_1970) return std::nullopt;
    const time_t whole = std::chrono::round<std::chrono::seconds>(*since_1970).count();
    std::tm local{};
    return ::localtime_r(&whole, &local) != nullptr ? std::optional(local) : std::nullopt;
}

std::string date_text(std::optional<Time> since_1970) {
    const std::optional<std::tm> date = local_date(since_1970);
    return date ? fmt::format("{:%F %T %Z}", *date) : "";
}

std::string origin_text(const Snapshot& snapshot) {
    const std::string& release = snapshot.machine.kernel_release;
    std::vector<std::string> parts{snapshot.machine.host_name,
                                   release.empty() ? "" : "Linux " + release,
                                   date_text(snapshot.unix_start)};
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace numatop::ui
