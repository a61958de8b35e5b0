#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

std::string stencil_line(const std::string& text) {
    const Ran found = run(fmt::format("grep -nF '{}' test/workloads/stencil.cpp", text));
    return "stencil.cpp:" + found.out.substr(0, found.out.find(':'));
}

TEST_F(Scenario, one_array_of_four_is_misplaced) {
    with_chains_ = true;
    launcher_ = R"(unshare -m sh -c 'umount /sys/kernel/tracing && exec "$@"' sh)";
    const json finding = first_finding_of_command("first-touch", workload_path("stencil"), 2);
    const std::string array = fmt::format("stencil::u (allocated at {})", stencil_line("u = new"));
    const std::string loop = stencil_line(") u[i] = i;");
    EXPECT_THAT(text_at(finding, "text"), testing::AllOf(HasSubstr(array), HasSubstr(loop)));
    EXPECT_THAT(finding.value("evidence", json()).dump(),
                HasSubstr(fmt::format("{}, first written by stencil::init at {}", array, loop)));
}

}  // namespace
}  // namespace numatop::test
