#pragma once

#include <string>
#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop::cli {

// Says on standard error whatever bears on the figures, each matter once, since most formats have
// no room for it.
class NoticeTeller {
public:
    // `subject` is put before each line, where a command has several inputs.
    explicit NoticeTeller(std::string subject = "") : subject_(std::move(subject)) {}

    void add(const Snapshot& snapshot);

    // To another input. What was said of the last one is not said again.
    void turn_to(std::string subject);

    // What has been added since the last call.
    void tell_new();
    // The same, and how many samples were lost in all.
    void tell_rest();

private:
    void say(std::string_view text) const;

    std::string subject_;
    std::vector<Notice> notices_;
    size_t told_ = 0;
    uint64_t lost_ = 0;
};

void tell_notices(const Snapshot& whole_run);

}  // namespace numatop::cli
