#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "test/support/programs.h"

namespace numatop::test {

inline Ran run_numatop(const std::string& arguments) {
    return run(numatop_path() + " " + arguments);
}

// What a command that must succeed prints with --format json.
inline nlohmann::json json_of(const std::string& arguments) {
    const Ran ran = run_numatop(arguments + " --format json");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return nlohmann::json::parse(ran.out);
}

}  // namespace numatop::test
