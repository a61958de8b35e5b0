#pragma once

#include <nlohmann/json.hpp>

#include "test/support/programs.h"

namespace numatop::test {

inline nlohmann::json source_named(const nlohmann::json& info, std::string_view name) {
    for (const auto& source : info.at("sources")) {
        if (source.at("name") == name) return source;
    }
    return {};
}

inline bool samples_every_cpu() {
    const auto info = nlohmann::json::parse(run(numatop_path() + " info --format json").out);
    return ::geteuid() == 0 && source_named(info, "timer").at("available") == true;
}

#define SKIP_UNLESS_SAMPLING_AS_ROOT() \
    if (!samples_every_cpu()) GTEST_SKIP() << "needs root, and perf_event_open"

}  // namespace numatop::test
