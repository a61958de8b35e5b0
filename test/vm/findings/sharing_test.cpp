#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

TEST_F(Scenario, false_sharing_is_told_from_true_and_its_fields_are_named) {
    const auto finding = [&](const char* how) {
        return first_finding("shared-line",
                             fmt::format("-- {} {} 1.5", workload_path("members"), how));
    };
    const std::string apart = text_at(finding("apart"), "text");
    EXPECT_THAT(apart, HasSubstr(": false sharing of struct members::Traffic."));
    EXPECT_THAT(apart, testing::AllOf(HasSubstr("Traffic.received"), HasSubstr("Traffic.sent")));
    EXPECT_THAT(text_at(finding("slots"), "text"),
                testing::EndsWith(": false sharing of struct members::Slot.count."));
    EXPECT_THAT(text_at(finding("same"), "text"),
                testing::EndsWith(": true sharing of struct members::Traffic.received."));
    EXPECT_THAT(text_at(finding("read"), "text"),
                testing::EndsWith(", which node 0 writes: false sharing of struct "
                                  "members::Traffic.received and struct members::Traffic.sent."));
}

}  // namespace
}  // namespace numatop::test
